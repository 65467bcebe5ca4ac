/* Changing colours in OpenCV's 8-bit HSV. */
#include "hexagon.h"

#ifdef GR_X86_64

/* Pixels are converted this many at a time, each way. Two short loops overlap their waits better
 * than a long one. */
#define RUN 512

/* 16 words: `dividends` times `scale` over `divisors`, through OpenCV's rounded reciprocals. */
GR_AVX2 GR_INLINE __m256i quotients(__m256i dividends, int scale, __m256i divisors)
{
    __m256i parts[2];
    for (int k = 0; k < 2; k++) {
        const __m256 exact =
            _mm256_div_ps(_mm256_set1_ps((float)scale * 4096), gr_as_floats(divisors, k));
        const __m256i signs = _mm256_srai_epi16(dividends, 15);
        const __m256i wide =
            k ? _mm256_unpackhi_epi16(dividends, signs) : _mm256_unpacklo_epi16(dividends, signs);
        /* In halves, which leaves the rounding to one instruction for both parts. */
        parts[k] = _mm256_srai_epi32(_mm256_mullo_epi32(wide, _mm256_cvtps_epi32(exact)), 11);
    }
    return _mm256_mulhrs_epi16(_mm256_packs_epi32(parts[0], parts[1]), gr_words(1 << 14));
}

GR_AVX2 GR_INLINE __m256i gained(__m256i words, int32_t gain)
{
    return _mm256_add_epi16(_mm256_mullo_epi16(words, gr_words(gain >> 16)),
                            _mm256_mulhi_epu16(words, gr_words(gain & 0xFFFF)));
}

/* `hues` are words, from a turn below 0 to a turn too high. */
GR_AVX2 GR_INLINE __m256i within_a_turn(__m256i hues)
{
    const __m256i raised = _mm256_add_epi16(hues, gr_words(GR_HUES));
    const __m256i lowered = _mm256_sub_epi16(hues, gr_words(GR_HUES));
    return _mm256_min_epu16(_mm256_min_epu16(raised, lowered), hues);
}

/* Turns red, green and blue into the changed hue, saturation and value. */
GR_AVX2 GR_INLINE void to_changed_hsv(uint8_t *r, uint8_t *g, uint8_t *b, gr_hsv_change change)
{
    const gr_hexagon h = gr_hexagon_of(gr_load(r), gr_load(g), gr_load(b));
    __m256i hues[2], saturations[2], values[2];
    for (int k = 0; k < 2; k++) {
        const __m256i hue =
            quotients(gr_positions(&h, k), GR_SIXTH, gr_as_words(gr_divisors(h.range), k));
        const __m256i saturation =
            quotients(gr_as_words(h.range, k), 255, gr_as_words(gr_divisors(h.high), k));
        hues[k] = within_a_turn(_mm256_add_epi16(hue, gr_words(change.hue_steps)));
        saturations[k] = gained(saturation, change.saturation_gain);
        values[k] = gained(gr_as_words(h.high, k), change.value_gain);
    }
    gr_save(r, _mm256_packus_epi16(hues[0], hues[1]));
    gr_save(g, _mm256_packus_epi16(saturations[0], saturations[1]));
    gr_save(b, _mm256_packus_epi16(values[0], values[1]));
}

GR_AVX2 GR_INLINE __m256i distance_from(__m256i hues, int hue)
{
    return _mm256_or_si256(_mm256_subs_epu8(hues, gr_bytes(hue)),
                           _mm256_subs_epu8(gr_bytes(hue), hues));
}

/* By how many steps a channel has fallen, from 0 to a sixth of a turn. It is at its lowest within
 * a sixth of the hue opposite its own. */
GR_AVX2 GR_INLINE __m256i steps_fallen(__m256i hues, int channel)
{
    const int opposite = (3 + 2 * channel) % 6 * GR_SIXTH;
    __m256i distance = distance_from(hues, opposite);
    if (channel) /* the way round the other side may be shorter */
        distance = _mm256_min_epu8(distance, _mm256_sub_epi8(gr_bytes(GR_HUES), distance));
    return _mm256_min_epu8(_mm256_subs_epu8(gr_bytes(2 * GR_SIXTH), distance), gr_bytes(GR_SIXTH));
}

/* The planes hold hue, saturation and value. */
GR_AVX2 GR_INLINE void to_rgb(uint8_t *r, uint8_t *g, uint8_t *b)
{
    const __m256i hues = gr_load(r), saturations = gr_load(g), values = gr_load(b);
    __m256i slopes[2], tops[2];
    for (int k = 0; k < 2; k++) {
        const __m256i value = gr_as_words(values, k);
        slopes[k] = _mm256_mulhi_epu16(_mm256_mullo_epi16(gr_as_words(saturations, k), value),
                                       gr_words((int)GR_SLOPE_FACTOR));
        tops[k] = _mm256_slli_epi16(value, 7);
    }
    uint8_t *const planes[3] = {r, g, b};
    for (int c = 0; c < 3; c++) {
        const __m256i eighths = _mm256_slli_epi16(steps_fallen(hues, c), 3);
        __m256i levels[2];
        for (int k = 0; k < 2; k++) {
            const __m256i steps = gr_byte_pairs(_mm256_setzero_si256(), eighths, k);
            const __m256i fall = _mm256_mulhi_epu16(slopes[k], steps);
            levels[k] = _mm256_srai_epi16(_mm256_sub_epi16(tops[k], fall), 7);
        }
        gr_save(planes[c], _mm256_packus_epi16(levels[0], levels[1]));
    }
}

GR_AVX2 static void change_hsv(uint8_t *r, uint8_t *g, uint8_t *b, size_t count,
                               gr_hsv_change change)
{
    const size_t whole = count / 32 * 32;
    for (size_t start = 0; start < whole; start += RUN) {
        const size_t end = start + RUN < whole ? start + RUN : whole;
        for (size_t i = start; i < end; i += 32)
            to_changed_hsv(r + i, g + i, b + i, change);
        for (size_t i = start; i < end; i += 32)
            to_rgb(r + i, g + i, b + i);
    }
    gr_portable.change_hsv(r + whole, g + whole, b + whole, count - whole, change);
}

void gr_avx2_hsv(gr_kernel_table *table)
{
    table->change_hsv = change_hsv;
}

#endif
