/* From the steps that a lane took to blocks of coefficients.
 *
 * A step has two values, each with a place. Vectors work those out, in a 16-bit word for each step,
 * and they are then stored one by one. No branch depends on where a block ends. */
#include "../lane_steps.h"

#define STEPS_AT_ONCE (sizeof(vector) / sizeof(uint16_t))
#define BATCH 256 /* steps whose values are worked out before any is stored */

/* The two halves of each gr_step, and the last 16 bits that it took from the stream. */
typedef struct {
    vector bits_run_and_first, size_and_advance, last_bits;
} step_words;

typedef struct {
    uint16_t first_places[BATCH], last_places[BATCH];
    JCOEF first_values[BATCH], last_values[BATCH];
} pending_values;

TARGET GR_INLINE step_words words_of(const token *tokens)
{
    const vector by_halves =
        in_each_part(_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    vector steps[2], taken[2];
    for (int i = 0; i < 2; i++) {
        const vector a = load_parts(tokens + 4 * i, 8 * sizeof(token));
        const vector b = load_parts(tokens + 4 * i + 2, 8 * sizeof(token));
        const vector own = SHUFFLE_PAIRS(a, b, 0x88), windows = SHUFFLE_PAIRS(a, b, 0xDD);
        const vector unread = WHOLE(and)(V(sub_epi32)(WHOLE(setzero)(), own), V(set1_epi32)(31));
        steps[i] = V(shuffle_epi8)(own, by_halves);
        taken[i] = V(shuffle_epi8)(V(srlv_epi32)(windows, unread), by_halves);
    }
    return (step_words){V(unpacklo_epi64)(steps[0], steps[1]), V(unpackhi_epi64)(steps[0], steps[1]),
                        V(unpacklo_epi64)(taken[0], taken[1])};
}

VECTOR low_bytes_twice(vector words)
{
    const __m128i order = _mm_setr_epi8(0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12, 14, 14);
    return V(shuffle_epi8)(words, in_each_part(order));
}

/* As gr_value_at. */
VECTOR last_values_of(step_words steps)
{
    const __m128i ones = _mm_setr_epi8(0, 1, 3, 7, 15, 31, 63, 127, -1, -1, -1, -1, -1, -1, -1, -1);
    const vector sizes = low_bytes_twice(steps.size_and_advance);
    const vector mask =
        V(shuffle_epi8)(in_each_part(ones), V(subs_epu8)(sizes, V(set1_epi16)(8 << 8)));
    const vector raw = WHOLE(and)(steps.last_bits, mask);
    const vector if_negative = V(sub_epi16)(raw, mask);
    const vector is_negative = V(srai_epi16)(V(add_epi16)(raw, if_negative), 15);
    return V(sub_epi16)(raw, WHOLE(and)(is_negative, mask));
}

/* The first value's coefficient in the low byte, and the last one's in the high byte. */
VECTOR coefficients_of(step_words steps, vector next)
{
    const vector run = WHOLE(and)(V(srli_epi16)(steps.bits_run_and_first, 6), V(set1_epi16)(3));
    const vector advance = WHOLE(and)(steps.size_and_advance, V(set1_epi16)(-0x100));
    const vector offsets = V(add_epi8)(WHOLE(or)(run, advance), V(set1_epi16)(-0x100));
    return V(min_epu8)(V(add_epi8)(low_bytes_twice(next), offsets), V(set1_epi8)(DCTSIZE2 - 1));
}

VECTOR last_word_of_each_part(vector words)
{
    return V(shuffle_epi8)(words, V(set1_epi16)(15 << 8 | 14));
}

VECTOR running_sums(vector words)
{
    words = V(add_epi16)(words, V(bslli_epi128)(words, 2));
    words = V(add_epi16)(words, V(bslli_epi128)(words, 4));
    words = V(add_epi16)(words, V(bslli_epi128)(words, 8));
    return V(add_epi16)(words, sum_of_earlier_parts(last_word_of_each_part(words)));
}

/* A few wide loads before the stores are faster than two narrow ones before each. */
GR_INLINE void store_four(const uint16_t *places, const JCOEF *values, JCOEF *blocks)
{
    uint64_t four_places, four_values;
    memcpy(&four_places, places, sizeof four_places);
    memcpy(&four_values, values, sizeof four_values);
    for (int shift = 0; shift < 64; shift += 16)
        blocks[(uint16_t)(four_places >> shift)] = (JCOEF)(four_values >> shift);
}

/* A single symbol's first value is a 0 in the place of its last, so the first ones go first. */
GR_INLINE void store_pending(const pending_values *pending, size_t count, JCOEF *blocks)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        store_four(pending->first_places + i, pending->first_values + i, blocks);
        store_four(pending->last_places + i, pending->last_values + i, blocks);
    }
    for (; i < count; i++) {
        blocks[pending->first_places[i]] = pending->first_values[i];
        blocks[pending->last_places[i]] = pending->last_values[i];
    }
}

TARGET static void store_steps(const gr_lanes *all, size_t from, size_t to, JCOEF *blocks)
{
    const lane *own = all->lanes + all->current;
    const vector origin = V(set1_epi16)((short)(uintptr_t)all->nodes);
    vector block = V(set1_epi16)(-DCTSIZE2); /* the first step starts the first */
    pending_values pending;
    for (; from < to; from += BATCH) {
        const size_t count = to - from < BATCH ? to - from : BATCH;
        for (size_t i = 0; i < count; i += STEPS_AT_ONCE) {
            const step_words steps = words_of(own->tokens + from + i);
            save(pending.first_values + i, V(srai_epi16)(steps.bits_run_and_first, 8));
            save(pending.last_values + i, last_values_of(steps));

            const vector sums = V(srli_epi16)(V(sub_epi16)(load(own->states + from + i), origin), 3);
            /* DCTSIZE2 where a block starts, which moves on to it, and makes `next` 0. */
            const vector starts = WHOLE(and)(sums, V(set1_epi16)(GR_END_OF_BLOCK));
            const vector next = WHOLE(and)(sums, V(subs_epu16)(V(set1_epi16)(DCTSIZE2 - 1), starts));
            const vector passed = running_sums(starts), begun = V(add_epi16)(block, passed);
            const vector inside = looked_up(all->layout->places, coefficients_of(steps, next));
            save(pending.first_places + i, WHOLE(or)(begun, WHOLE(and)(inside, V(set1_epi16)(255))));
            save(pending.last_places + i, WHOLE(or)(begun, V(srli_epi16)(inside, 8)));
            block = V(add_epi16)(block, last_part_everywhere(last_word_of_each_part(passed)));
        }
        store_pending(&pending, count, blocks);
    }
}
