/* Weighted sums of levels, along a row and along a column. */
#include "avx2.h"

#ifdef GR_X86_64

GR_AVX2 GR_INLINE __m256i add_weighed(__m256i sum, __m256i pairs, const int16_t *weights)
{
    int32_t both;
    memcpy(&both, weights, sizeof both);
    return _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi32(both)));
}

GR_AVX2 GR_INLINE __m256i to_levels(const __m256i sums[4])
{
#define WORDS(i)                                                                                   \
    _mm256_packs_epi32(_mm256_srai_epi32(sums[i], GR_WEIGHT_BITS),                                 \
                       _mm256_srai_epi32(sums[i + 1], GR_WEIGHT_BITS))
    return _mm256_packus_epi16(WORDS(0), WORDS(2));
}

/* Four results of each row, as RRRR GGGG BBBB in that row's lane. */
GR_AVX2 GR_INLINE __m256i four_across(const uint8_t *upper, const uint8_t *lower, size_t size,
                                      const int32_t *firsts, const int16_t *weights, size_t each)
{
    __m256i sums[4];
    for (size_t k = 0; k < 4; k++)
        sums[k] = _mm256_set1_epi32(GR_HALF_WEIGHT);
    for (size_t t = 0; t < each; t += 4)
        for (size_t k = 0; k < 4; k++) {
            const size_t at = size * ((size_t)firsts[k] + t);
            const __m256i pixels = gr_load_lanes(upper + at, lower + at);
            const int16_t *own = weights + k * each + t;
            sums[k] = add_weighed(sums[k], gr_pixel_pair(pixels, size, 0), own);
            if (t + 2 < each)
                sums[k] = add_weighed(sums[k], gr_pixel_pair(pixels, size, 1), own + 2);
        }
    return gr_by_channel(to_levels(sums));
}

GR_AVX2 GR_INLINE void across_with(const uint8_t *upper, const uint8_t *lower, size_t size,
                                   gr_taps taps, size_t each, uint8_t *out)
{
    for (size_t x = 0; x < taps.count; x += 8) {
        const int16_t *weights = taps.weights + x * each;
        const __m256i a = four_across(upper, lower, size, taps.firsts + x, weights, each);
        const __m256i b =
            four_across(upper, lower, size, taps.firsts + x + 4, weights + 4 * each, each);
        const size_t channels = gr_channels_of((gr_format)size);
        gr_save_eight(a, b, channels, taps.count, out + x, out + channels * taps.count + x);
    }
}

GR_AVX2 GR_INLINE void across_for(const uint8_t *upper, const uint8_t *lower, size_t size,
                                  const gr_taps *taps, uint8_t *out)
{
#define UNROLLED(each)                                                                             \
    case each:                                                                                     \
        across_with(upper, lower, size, *taps, each, out);                                         \
        break;
    switch (taps->each) {
        UNROLLED(2) UNROLLED(4) UNROLLED(6) UNROLLED(8) UNROLLED(10)
    default:
        across_with(upper, lower, size, *taps, taps->each, out);
    }
}

GR_AVX2 static void convolve_across(const uint8_t *upper, const uint8_t *lower, gr_format format,
                                    const gr_taps *taps, uint8_t *out)
{
    if (format == GR_GREY) /* whose neighbours stand in for green and blue, and are dropped */
        across_for(upper, lower, GR_GREY, taps, out);
    else if (format == GR_RGB)
        across_for(upper, lower, GR_RGB, taps, out);
    else
        across_for(upper, lower, GR_RGBX, taps, out);
}

GR_AVX2 GR_INLINE void down_with(const uint8_t *first, size_t stride,
                                 const int16_t *restrict weights, size_t rows, size_t width,
                                 uint8_t *restrict out)
{
    const __m256i zero = {0}, half = _mm256_set1_epi32(GR_HALF_WEIGHT);
    for (size_t next = 0; next < width; next += 32) {
        const size_t x = next + 32 < width ? next : width - 32;
        __m256i sums[4] = {half, half, half, half};
        for (size_t t = 0; t < rows; t += 2) {
            const uint8_t *at = first + t * stride + x;
            const __m256i a = _mm256_loadu_si256((const __m256i *)at);
            const __m256i b =
                _mm256_loadu_si256((const __m256i *)(t + 1 < rows ? at + stride : at));
            const __m256i pairs[2] = {_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)};
            for (int k = 0; k < 2; k++) {
                __m256i *sum = sums + 2 * k;
                sum[0] = add_weighed(sum[0], _mm256_unpacklo_epi8(pairs[k], zero), weights + t);
                sum[1] = add_weighed(sum[1], _mm256_unpackhi_epi8(pairs[k], zero), weights + t);
            }
        }
        _mm256_storeu_si256((__m256i *)(out + x), to_levels(sums));
    }
}

/* Two rows whose weights add up to one, as when enlarging. Then words hold the sums exactly. */
GR_AVX2 GR_INLINE void between_rows(const uint8_t *upper, const uint8_t *lower,
                                    int16_t lower_weight, size_t width, uint8_t *restrict out)
{
    const __m256i minus_two_and_two = gr_words(0x02FE), share = gr_words(lower_weight);
    for (size_t next = 0; next < width; next += 32) {
        const size_t x = next + 32 < width ? next : width - 32;
        const __m256i above = gr_load(upper + x), below = gr_load(lower + x);
        __m256i words[2];
        for (int k = 0; k < 2; k++) {
            const __m256i twice_the_rise =
                _mm256_maddubs_epi16(gr_byte_pairs(above, below, k), minus_two_and_two);
            words[k] =
                _mm256_add_epi16(gr_as_words(above, k), _mm256_mulhrs_epi16(twice_the_rise, share));
        }
        gr_save(out + x, _mm256_packus_epi16(words[0], words[1]));
    }
}

GR_AVX2 static void convolve_down(const uint8_t *first, size_t stride, const int16_t *weights,
                                  size_t rows, size_t width, uint8_t *out)
{
#define UNROLLED_DOWN(rows)                                                                        \
    case rows:                                                                                     \
        down_with(first, stride, weights, rows, width, out);                                       \
        break;
    if (width < 32) {
        gr_portable.convolve_down(first, stride, weights, rows, width, out);
        return;
    }
    if (rows == 2 && weights[0] + weights[1] == 1 << GR_WEIGHT_BITS) {
        between_rows(first, first + stride, weights[1], width, out);
        return;
    }
    switch (rows) {
        UNROLLED_DOWN(4) UNROLLED_DOWN(6) UNROLLED_DOWN(8)
    default:
        down_with(first, stride, weights, rows, width, out);
    }
}

void gr_avx2_convolve(gr_kernel_table *table)
{
    table->convolve_across = convolve_across;
    table->convolve_down = convolve_down;
}

#endif
