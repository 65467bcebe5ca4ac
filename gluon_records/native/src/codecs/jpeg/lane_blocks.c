/* Finding the true steps among those that the lanes took, and making blocks of them. */
#include "lane_steps.h"

#ifdef GR_X86_64

#define VECTOR LANES_TARGET GR_INLINE __m256i
#define BATCH 256 /* steps whose values are worked out before any is stored */

static size_t position_of(const lane *own, size_t i)
{
    size_t position = own->positions[i / GROUP];
    for (size_t earlier = i - i % GROUP; earlier < i; earlier++)
        position += bits_of(own->tokens[earlier]);
    return position;
}

/* The sums of a coefficient's number and an advance that 16 states stand for. */
VECTOR sums_of(const gr_lanes *all, const uint16_t *states)
{
    const __m256i origin = _mm256_set1_epi16((short)(uintptr_t)all->nodes);
    const __m256i bytes = _mm256_sub_epi16(_mm256_loadu_si256((const __m256i *)states), origin);
    return _mm256_srli_epi16(_mm256_slli_epi16(bytes, 5), 8);
}

/* Lists the blocks that start in the rest of a lane, up to any unknown code. */
LANES_TARGET static size_t list_starts(gr_lanes *all, const lane *own)
{
    size_t count = 0, end = all->step_count;
    for (size_t at = own->next; at < end; at += 64) {
        /* GR_END_OF_BLOCK and GR_LONG_CODE are one bit of a sum each; GR_UNKNOWN_CODE is both. */
        uint64_t found = 0, long_codes = 0;
        for (int half = 0; half < 64; half += 32) {
            const uint16_t *states = own->states + at + half;
            const __m256i sums = _mm256_permute4x64_epi64(
                _mm256_packus_epi16(sums_of(all, states), sums_of(all, states + 16)), 0xD8);
            long_codes |= (uint64_t)(uint32_t)_mm256_movemask_epi8(sums) << half;
            found |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_add_epi8(sums, sums)) << half;
        }
        const uint64_t unknown = found & long_codes;
        if (unknown && at + _tzcnt_u64(unknown) < end)
            end = at + _tzcnt_u64(unknown);
        if (end - at < 64)
            found = _bzhi_u64(found, (unsigned)(end - at));
        volatile uint16_t *to = all->starts + count;
        count += (size_t)_mm_popcnt_u64(found);
        /* Eight at a time, needed or not, so that the loop nearly always runs once. */
        do {
            for (int j = 0; j < 8; j++, found = _blsr_u64(found))
                *to++ = (uint16_t)(at + _tzcnt_u64(found));
        } while (found);
    }
    return count;
}

/* Finds a lane in which a whole MCU starts at `position`, and lists its blocks from there on.
 * Positions only grow between two runs, so the search goes on from where it last stopped. */
LANES_TARGET static bool join(gr_lanes *all, size_t position)
{
    for (; all->current < LANES; all->current++) {
        lane *own = all->lanes + all->current;
        if (own->positions[all->step_count / GROUP] <= position)
            continue;
        size_t next = own->next - own->next % GROUP;
        while (own->positions[next / GROUP + 1] <= position)
            next += GROUP;
        size_t reached = own->positions[next / GROUP];
        while (reached < position)
            reached += bits_of(own->tokens[next++]);
        if ((own->next = next) == all->step_count)
            continue;
        if (reached != position || node_number(all, own->states[next]) - mcu_start(all) >= DCTSIZE2)
            return false;
        const size_t count = list_starts(all, own);
        if (count > (size_t)all->layout->count) {
            all->start_count = count;
            all->next_start = 0;
            return true;
        }
    }
    return false;
}

VECTOR field(__m256i steps, int shift, int mask)
{
    return _mm256_and_si256(_mm256_srli_epi32(steps, shift), _mm256_set1_epi32(mask));
}

/* The first and the last value of eight steps, in turn, in 16 bits each. */
VECTOR values_of(__m256i steps, __m256i windows)
{
    const __m256i size = field(steps, 16, 15);
    const __m256i rest = _mm256_sub_epi32(_mm256_set1_epi32(32), size);
    const __m256i top = _mm256_sllv_epi32(windows, _mm256_sub_epi32(field(steps, 0, 63), size));
    const __m256i negative = _mm256_cmpgt_epi32(top, _mm256_set1_epi32(-1));
    const __m256i last =
        _mm256_sub_epi32(_mm256_srlv_epi32(top, rest), _mm256_srlv_epi32(negative, rest));
    return _mm256_blend_epi16(_mm256_srai_epi16(steps, 8), _mm256_slli_epi32(last, 16), 0xAA);
}

/* The same for their coefficients' numbers, given that of the `next` before each step. */
VECTOR coefficients_of(__m256i steps, __m256i next)
{
    const __m256i run_and_advance = _mm256_or_si256(field(steps, 6, 3), field(steps, 8, 0xFF0000));
    const __m256i offsets = _mm256_add_epi16(run_and_advance, _mm256_set1_epi32(-0x10000));
    return _mm256_min_epi16(_mm256_add_epi16(next, offsets), _mm256_set1_epi16(DCTSIZE2 - 1));
}

/* The high bytes look up the DC coefficient, whose place is 0. */
VECTOR places_of(const uint8_t *places, __m256i coefficients)
{
    __m256i found[4];
    for (int i = 0; i < 4; i++) {
        const __m128i part = _mm_loadu_si128((const __m128i *)places + i);
        found[i] = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(part), coefficients);
    }
    const __m256i odd = _mm256_slli_epi16(coefficients, 3);
    return _mm256_blendv_epi8(_mm256_blendv_epi8(found[0], found[1], odd),
                              _mm256_blendv_epi8(found[2], found[3], odd),
                              _mm256_slli_epi16(coefficients, 2));
}

VECTOR running_sums(__m256i x)
{
    x = _mm256_add_epi32(x, _mm256_slli_si256(x, 4));
    x = _mm256_add_epi32(x, _mm256_slli_si256(x, 8));
    const __m256i totals = _mm256_shuffle_epi32(x, 0xFF);
    return _mm256_add_epi32(x, _mm256_permute2x128_si256(totals, totals, 0x08));
}

/* Stores the values of some steps, which are whole blocks, with no branch between the blocks. */
LANES_TARGET static void store_values(const gr_lanes *all, const lane *own, size_t from, size_t to,
                                      JCOEF *blocks)
{
    uint16_t places[2 * BATCH];
    JCOEF values[2 * BATCH];
    const __m256i origin = _mm256_set1_epi32((uint16_t)(uintptr_t)all->nodes);
    __m256i block = _mm256_set1_epi32(-0x10001 * DCTSIZE2); /* the first step starts the first */
    for (; from < to; from += BATCH) {
        const size_t count = to - from < BATCH ? to - from : BATCH;
        for (size_t i = 0; i < count; i += 8) {
            const token *tokens = own->tokens + from + i;
            const __m256 even = _mm256_castsi256_ps(gr_load_lanes(tokens, tokens + 4));
            const __m256 odd = _mm256_castsi256_ps(gr_load_lanes(tokens + 2, tokens + 6));
            const __m256i steps = _mm256_castps_si256(_mm256_shuffle_ps(even, odd, 0x88));
            const __m256i windows = _mm256_castps_si256(_mm256_shuffle_ps(even, odd, 0xDD));
            _mm256_storeu_si256((__m256i *)(values + 2 * i), values_of(steps, windows));

            const __m128i states = _mm_loadu_si128((const __m128i *)(own->states + from + i));
            __m256i sums = _mm256_sub_epi32(_mm256_cvtepu16_epi32(states), origin);
            sums =
                _mm256_blend_epi16(_mm256_srli_epi32(sums, 3), _mm256_slli_epi32(sums, 13), 0xAA);
            /* DCTSIZE2 where a block starts, which moves on to it, and makes `next` 0. */
            const __m256i starts = _mm256_and_si256(sums, _mm256_set1_epi16(GR_END_OF_BLOCK));
            const __m256i next =
                _mm256_and_si256(sums, _mm256_subs_epu16(_mm256_set1_epi16(DCTSIZE2 - 1), starts));
            const __m256i passed = running_sums(starts);
            const __m256i inside = places_of(all->layout->places, coefficients_of(steps, next));
            _mm256_storeu_si256((__m256i *)(places + 2 * i),
                                _mm256_or_si256(_mm256_add_epi32(block, passed), inside));
            block =
                _mm256_add_epi32(block, _mm256_permutevar8x32_epi32(passed, _mm256_set1_epi32(7)));
        }
        size_t i = 0;
        /* A few wide loads before the stores are faster than two narrow ones before each. */
        for (; i + 8 <= 2 * count; i += 8) {
            uint64_t at[2], value[2];
            memcpy(at, places + i, sizeof at);
            memcpy(value, values + i, sizeof value);
            for (size_t j = 0; j < 8; j++)
                blocks[(uint16_t)(at[j / 4] >> j % 4 * 16)] = (JCOEF)(value[j / 4] >> j % 4 * 16);
        }
        for (; i < 2 * count; i++)
            blocks[places[i]] = values[i];
    }
}

LANES_TARGET GR_INLINE int dc_difference(token dc)
{
    return gr_value_at(dc, (unsigned)dc, dc >> 16 & 15);
}

/* Blocks that are not stored still move the DC levels. */
LANES_TARGET static void pass_over(const lane *own, const uint16_t *starts, size_t block_count,
                                   const gr_mcu_layout *layout, gr_cursor *cursor)
{
    const size_t stride = (size_t)layout->count;
    for (size_t first = 0; first < stride; first++) {
        unsigned sum = 0;
        for (size_t b = first; b < block_count; b += stride)
            sum += (unsigned)dc_difference(own->tokens[starts[b]]);
        cursor->last_dc[layout->component[first]] += sum;
    }
}

/* Turns the DC differences that `count` MCUs hold into levels. */
static void add_up_dc(JBLOCK *blocks, size_t count, const gr_mcu_layout *layout, gr_cursor *cursor)
{
    const int per_mcu = layout->count;
    for (size_t mcu = 0; mcu < count; mcu++)
        for (int b = 0; b < per_mcu; b++, blocks++)
            **blocks = (JCOEF)(cursor->last_dc[layout->component[b]] += (unsigned)**blocks);
}

LANES_TARGET size_t gr_lanes_read(gr_lanes *all, gr_cursor *cursor, size_t count, JBLOCK *blocks)
{
    if (!all->start_count && !join(all, cursor->position))
        return 0;
    const gr_mcu_layout *layout = all->layout;
    const lane *own = all->lanes + all->current;
    const uint16_t *starts = all->starts + all->next_start;
    const size_t available = (all->start_count - all->next_start - 1) / (size_t)layout->count;
    count = count < available ? count : available;
    const size_t block_count = count * (size_t)layout->count;

    if (!blocks)
        pass_over(own, starts, block_count, layout, cursor);
    else if (all->needs_ac)
        store_values(all, own, starts[0], starts[block_count], *blocks);
    else
        for (size_t b = 0; b < block_count; b++)
            blocks[b][0] = (JCOEF)dc_difference(own->tokens[starts[b]]);
    if (blocks)
        add_up_dc(blocks, count, layout, cursor);

    cursor->position = position_of(own, starts[block_count]);
    all->next_start += block_count;
    if (count == available) {
        all->current++;
        all->start_count = 0;
    }
    return count;
}

#endif
