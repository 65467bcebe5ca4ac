/* Turning the hue through Pillow's 8-bit HSV. */
#include "hexagon.h"

#ifdef GR_X86_64

/* Pixels are converted this many at a time, each way. Two short loops overlap their waits better
 * than a long one. */
#define RUN 512

/* 255 times `shares`, rounded down as if the product were exact. */
GR_AVX2 GR_INLINE __m256i in_255ths(__m256 shares)
{
    const __m256i levels = _mm256_cvttps_epi32(gr_times(shares, 255.f));
    const __m256 excess =
        _mm256_fmsub_ps(shares, _mm256_set1_ps(255.f), _mm256_cvtepi32_ps(levels));
    return _mm256_add_epi32(levels, _mm256_srai_epi32(_mm256_castps_si256(excess), 31));
}

/* 65536 times half of some words, which may be negative. */
GR_AVX2 GR_INLINE __m256 as_upper_words(__m256i words, int half)
{
    const __m256i zero = _mm256_setzero_si256();
    return _mm256_cvtepi32_ps(half ? _mm256_unpackhi_epi16(zero, words)
                                   : _mm256_unpacklo_epi16(zero, words));
}

/* The hue lies between that of the highest channel and a corner of the hexagon next to it.
 * Words: `corners` is one more than that corner's sixths, and the hue is `gaps / ranges` on. */
GR_AVX2 GR_INLINE __m256i hues_of(__m256i corners, __m256i gaps, __m256i ranges)
{
    __m256i parts[2];
    for (int k = 0; k < 2; k++) {
        const __m256 share = _mm256_div_ps(as_upper_words(gaps, k), as_upper_words(ranges, k));
        const __m256 sixths = _mm256_add_ps(gr_plus(gr_as_floats(corners, k), -1.f), share);
        const __m256 turn = _mm256_div_ps(sixths, _mm256_set1_ps(6.f));
        const __m256 is_negative = _mm256_cmp_ps(sixths, _mm256_setzero_ps(), _CMP_LT_OQ);
        parts[k] = in_255ths(_mm256_add_ps(turn, _mm256_and_ps(is_negative, _mm256_set1_ps(1.f))));
    }
    return _mm256_packs_epi32(parts[0], parts[1]);
}

GR_AVX2 GR_INLINE __m256i saturations_of(__m256i ranges, __m256i highs)
{
    const __m256i dividends = _mm256_mullo_epi16(ranges, gr_words(255));
    __m256i parts[2];
    for (int k = 0; k < 2; k++)
        parts[k] =
            _mm256_cvttps_epi32(_mm256_div_ps(gr_as_floats(dividends, k), gr_as_floats(highs, k)));
    return _mm256_packs_epi32(parts[0], parts[1]);
}

/* Turns red, green and blue into the turned hue, the saturation and the value. */
GR_AVX2 GR_INLINE void to_turned_hsv(uint8_t *r, uint8_t *g, uint8_t *b, int steps)
{
    const gr_hexagon h = gr_hexagon_of(gr_load(r), gr_load(g), gr_load(b));
    /* Whether the hue is past that of the highest channel. */
    const __m256i is_past = _mm256_cmpeq_epi8(h.behind, h.low);
    const __m256i corners = _mm256_add_epi8(h.sixths, _mm256_and_si256(is_past, gr_bytes(2)));
    const __m256i gaps = _mm256_sub_epi8(h.high, _mm256_max_epu8(h.ahead, h.behind));
    const __m256i signs = _mm256_or_si256(is_past, gr_bytes(1));
    __m256i hues[2], saturations[2];
    for (int k = 0; k < 2; k++) {
        const __m256i gap = _mm256_maddubs_epi16(gr_as_words(gaps, k), gr_as_words(signs, k));
        hues[k] = hues_of(gr_as_words(corners, k), gap, gr_as_words(gr_divisors(h.range), k));
        saturations[k] =
            saturations_of(gr_as_words(h.range, k), gr_as_words(gr_divisors(h.high), k));
    }
    gr_save(r, _mm256_add_epi8(_mm256_packus_epi16(hues[0], hues[1]), gr_bytes(steps)));
    gr_save(g, _mm256_packus_epi16(saturations[0], saturations[1]));
    gr_save(b, h.high);
}

/* Of words, rounded down. */
GR_AVX2 GR_INLINE __m256i over_255(__m256i words)
{
    return _mm256_mulhi_epu16(_mm256_add_epi16(words, gr_words(1)), gr_words(257));
}

/* The lowest and the middle levels of 16 pixels. The middle one has fallen by `falls` 255ths. */
GR_AVX2 GR_INLINE void lower_levels(__m256i values, __m256i saturations, __m256i falls,
                                    __m256i *lows, __m256i *middles)
{
    const __m256i products = _mm256_mullo_epi16(values, saturations);
    __m256i parts[2];
    for (int k = 0; k < 2; k++) {
        const __m256 top = gr_plus(gr_as_floats(values, k), 0.5f);
        const __m256 span = gr_times(gr_as_floats(products, k), 1.f / 65025);
        const __m256 fall = _mm256_mul_ps(span, gr_as_floats(falls, k));
        parts[k] = _mm256_cvttps_epi32(_mm256_sub_ps(top, fall));
    }
    *middles = _mm256_packs_epi32(parts[0], parts[1]);
    /* A whole fall is the product over 255. That is never so near a half that floats err. */
    *lows = _mm256_sub_epi16(values, over_255(_mm256_add_epi16(products, gr_words(127))));
}

/* For each byte of `sixths`, from 0 to 6: all ones if `set` has that bit. */
GR_AVX2 GR_INLINE __m256i is_among(__m256i sixths, int set)
{
#define BIT(n) (char)-(set >> n & 1)
    const __m128i table = _mm_setr_epi8(BIT(0), BIT(1), BIT(2), BIT(3), BIT(4), BIT(5), BIT(0), 0,
                                        0, 0, 0, 0, 0, 0, 0, 0);
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), sixths);
}

/* The planes hold hue, saturation and value. */
GR_AVX2 GR_INLINE void to_rgb(uint8_t *r, uint8_t *g, uint8_t *b)
{
    const __m256i hues = gr_load(r), saturations = gr_load(g), values = gr_load(b);
    __m256i sixths[2], lows[2], middles[2];
    for (int k = 0; k < 2; k++) {
        const __m256i angle = _mm256_mullo_epi16(gr_as_words(hues, k), gr_words(6));
        sixths[k] = over_255(angle);
        /* The middle channel is at its highest at an odd number of sixths. */
        const __m256i odd = _mm256_or_si256(sixths[k], gr_words(1));
        const __m256i peak = _mm256_mullo_epi16(odd, gr_words(255));
        lower_levels(gr_as_words(values, k), gr_as_words(saturations, k),
                     _mm256_abs_epi16(_mm256_sub_epi16(angle, peak)), lows + k, middles + k);
    }
    const __m256i sixth = _mm256_packus_epi16(sixths[0], sixths[1]);
    const __m256i low = _mm256_packus_epi16(lows[0], lows[1]);
    const __m256i middle = _mm256_packus_epi16(middles[0], middles[1]);
    /* The sixths in which each channel is the highest, and the lowest. */
    const int highest[3] = {0x21, 0x06, 0x18}, lowest[3] = {0x0C, 0x30, 0x03};
    uint8_t *const planes[3] = {r, g, b};
    for (int c = 0; c < 3; c++) {
        const __m256i lower = _mm256_blendv_epi8(middle, low, is_among(sixth, lowest[c]));
        gr_save(planes[c], _mm256_blendv_epi8(lower, values, is_among(sixth, highest[c])));
    }
}

GR_AVX2 static void turn_pillow_hue(uint8_t *r, uint8_t *g, uint8_t *b, size_t count, int steps)
{
    const size_t whole = count / 32 * 32;
    for (size_t start = 0; start < whole; start += RUN) {
        const size_t end = start + RUN < whole ? start + RUN : whole;
        for (size_t i = start; i < end; i += 32)
            to_turned_hsv(r + i, g + i, b + i, steps & 255);
        for (size_t i = start; i < end; i += 32)
            to_rgb(r + i, g + i, b + i);
    }
    gr_portable.turn_pillow_hue(r + whole, g + whole, b + whole, count - whole, steps);
}

void gr_avx2_pillow_hue(gr_kernel_table *table)
{
    table->turn_pillow_hue = turn_pillow_hue;
}

#endif
