/* Turning the hue as Gluon does, of levels and of floats. */
#include "hexagon.h"

#ifdef GR_X86_64

/* The hue's distance from a channel's own, in sixths of a turn from 0 to 18. */
GR_AVX2 GR_INLINE __m256 angle_for(__m256 hue, int channel)
{
    return channel ? gr_plus(hue, channel == 1 ? 4.f : 2.f) : hue;
}

/* ---- Floats ---- */

/* A whole turn of six sixths where `angle` has reached `limit`, and otherwise 0. */
GR_AVX2 GR_INLINE __m256 turn_from(__m256 angle, float limit)
{
    const __m256 has_reached = _mm256_cmp_ps(angle, _mm256_set1_ps(limit), _CMP_GE_OQ);
    return _mm256_and_ps(has_reached, _mm256_set1_ps(6.f));
}

GR_AVX2 GR_INLINE __m256 channel_at(__m256 angle, __m256 low, __m256 range)
{
    const __m256 whole_turns = _mm256_add_ps(turn_from(angle, 6.f), turn_from(angle, 12.f));
    const __m256 centred = gr_plus(_mm256_sub_ps(angle, whole_turns), -3.f);
    const __m256 distance = _mm256_andnot_ps(_mm256_set1_ps(-0.f), centred);
    const __m256 rise = _mm256_mul_ps(gr_plus(distance, -1.f), range);
    return _mm256_add_ps(low, _mm256_min_ps(_mm256_max_ps(rise, _mm256_setzero_ps()), range));
}

GR_AVX2 GR_INLINE __m256 where_equal(__m256 one, __m256 other, __m256 then, __m256 otherwise)
{
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(one, other, _CMP_EQ_OQ));
}

/* What eight pixels keep, and their turned hues. */
typedef struct {
    __m256 low, range, angle;
} hues;

GR_AVX2 GR_INLINE hues turned(__m256 red, __m256 green, __m256 blue, float sixths)
{
    const __m256 high = _mm256_max_ps(_mm256_max_ps(red, green), blue);
    const __m256 low = _mm256_min_ps(_mm256_min_ps(red, green), blue);
    const __m256 range = _mm256_sub_ps(high, low);
    const __m256 if_red = _mm256_add_ps(_mm256_sub_ps(green, blue), gr_times(range, 6.f));
    const __m256 if_green = _mm256_add_ps(_mm256_sub_ps(blue, red), gr_times(range, 2.f));
    const __m256 if_blue = _mm256_add_ps(_mm256_sub_ps(red, green), gr_times(range, 4.f));
    const __m256 position =
        where_equal(high, red, if_red, where_equal(high, green, if_green, if_blue));
    const __m256 divisor = where_equal(range, _mm256_setzero_ps(), _mm256_set1_ps(1.f), range);
    return (hues){low, range, gr_plus(_mm256_div_ps(position, divisor), sixths)};
}

GR_AVX2 GR_INLINE __m256 channel_of(const hues *h, int channel)
{
    return channel_at(angle_for(h->angle, channel), h->low, h->range);
}

/* It takes 32 pixels at a time, so that the waits for their divisions overlap. */
GR_AVX2 static void turn_float_hue(float *r, float *g, float *b, size_t count, float sixths)
{
    float *const planes[3] = {r, g, b};
    size_t i = 0;
    for (hues found[4]; i + 32 <= count; i += 32) {
        for (size_t k = 0, at = i; k < 4; k++, at += 8)
            found[k] = turned(_mm256_loadu_ps(r + at), _mm256_loadu_ps(g + at),
                              _mm256_loadu_ps(b + at), sixths);
        for (int c = 0; c < 3; c++)
            for (size_t k = 0; k < 4; k++)
                _mm256_storeu_ps(planes[c] + i + 8 * k, channel_of(found + k, c));
    }
    gr_portable.turn_float_hue(r + i, g + i, b + i, count - i, sixths);
}

/* ---- Levels. Floats are used only where they round. ---- */

/* Takes a turn off an angle that has one. A negative float is a high unsigned number. */
GR_AVX2 GR_INLINE __m256 less_a_turn(__m256 angle)
{
    return _mm256_castsi256_ps(
        _mm256_min_epu32(_mm256_castps_si256(angle), _mm256_castps_si256(gr_plus(angle, -6.f))));
}

GR_AVX2 GR_INLINE __m256 rise_at(__m256 angle, __m256 range)
{
    const __m256 centred = gr_plus(less_a_turn(less_a_turn(angle)), -3.f);
    const __m256 distance = _mm256_andnot_ps(_mm256_set1_ps(-0.f), centred);
    return gr_plus(_mm256_mul_ps(gr_plus(distance, -1.f), range), GR_NUDGE);
}

GR_AVX2 static void turn_hue(uint8_t *r, uint8_t *g, uint8_t *b, size_t count, float sixths)
{
    uint8_t *const planes[3] = {r, g, b};
    size_t i = 0;
    for (__m256 angles[4], ranges[4], rises[4]; i + 32 <= count; i += 32) {
        gr_hexagon h = gr_hexagon_of(gr_load(r + i), gr_load(g + i), gr_load(b + i));
        const __m256i is_red = _mm256_cmpeq_epi8(h.sixths, _mm256_setzero_si256());
        h.sixths = _mm256_or_si256(h.sixths, _mm256_and_si256(is_red, gr_bytes(6)));
        for (int k = 0; k < 4; k++) { /* a grey pixel's rises are clipped to its range of 0 */
            ranges[k] = gr_as_floats(gr_as_words(gr_divisors(h.range), k / 2), k % 2);
            const __m256 position = gr_as_floats(gr_positions(&h, k / 2), k % 2);
            angles[k] = gr_plus(_mm256_div_ps(position, ranges[k]), sixths);
        }
        for (int c = 0; c < 3; c++) {
            for (int k = 0; k < 4; k++)
                rises[k] = rise_at(angle_for(angles[k], c), ranges[k]);
            const __m256i rise = _mm256_min_epu8(gr_narrowed(rises), h.range);
            gr_save(planes[c] + i, _mm256_add_epi8(h.low, rise));
        }
    }
    gr_portable.turn_hue(r + i, g + i, b + i, count - i, sixths);
}

void gr_avx2_hue(gr_kernel_table *table)
{
    table->turn_hue = turn_hue;
    table->turn_float_hue = turn_float_hue;
}

#endif
