#include "convolve_kernels.h"

#include <string.h>

#include "vectors.h"

#define HALF (1 << (GR_WEIGHT_BITS - 1))

#ifdef GR_X86_VECTORS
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
        sums[k] = _mm256_set1_epi32(HALF);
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
        gr_save_eight(a, b, 3, taps.count, out + x, out + 3 * taps.count + x);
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

GR_AVX2 static bool across_vectors(const uint8_t *upper, const uint8_t *lower, gr_format format,
                                   const gr_taps *taps, uint8_t *out)
{
    if (format == GR_RGB)
        across_for(upper, lower, GR_RGB, taps, out);
    else
        across_for(upper, lower, GR_RGBX, taps, out);
    return true;
}

GR_AVX2 GR_INLINE void down_with(const uint8_t *first, size_t stride,
                                 const int16_t *restrict weights, size_t rows, size_t width,
                                 uint8_t *restrict out)
{
    const __m256i zero = {0}, half = _mm256_set1_epi32(HALF);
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

GR_AVX2 static size_t down_vectors(const uint8_t *first, size_t stride, const int16_t *weights,
                                   size_t rows, size_t width, uint8_t *out)
{
#define UNROLLED_DOWN(rows)                                                                        \
    case rows:                                                                                     \
        down_with(first, stride, weights, rows, width, out);                                       \
        break;
    if (width < 32)
        return 0;
    switch (rows) {
        UNROLLED_DOWN(2) UNROLLED_DOWN(4) UNROLLED_DOWN(6) UNROLLED_DOWN(8)
    default:
        down_with(first, stride, weights, rows, width, out);
    }
    return width;
}
#elif defined(GR_NEON)
GR_INLINE uint8x8_t to_levels(int32x4_t low, int32x4_t high)
{
    return vqmovn_u16(
        vcombine_u16(vqrshrun_n_s32(low, GR_WEIGHT_BITS), vqrshrun_n_s32(high, GR_WEIGHT_BITS)));
}

/* One result, as R G B and a value of no meaning. `order` makes words of two pixels' levels. */
GR_INLINE int32x4_t one_across(const uint8_t *row, size_t size, uint8x16_t order,
                               const gr_taps *taps, size_t x)
{
    const uint8_t *at = row + (size_t)taps->firsts[x] * size;
    const int16_t *weights = taps->weights + x * taps->each;
    int32x4_t sum = vdupq_n_s32(0);
    for (size_t t = 0; t < taps->each; t += 2, at += 2 * size) {
        const int16x8_t pair = vreinterpretq_s16_u8(vqtbl1q_u8(vld1q_u8(at), order));
        sum = vmlal_n_s16(sum, vget_low_s16(pair), weights[t]);
        sum = vmlal_high_n_s16(sum, pair, weights[t + 1]);
    }
    return sum;
}

static bool across_vectors(const uint8_t *upper, const uint8_t *lower, gr_format format,
                           const gr_taps *shared, uint8_t *out)
{
    const gr_taps taps = *shared;
    uint16_t picks[8];
    for (int i = 0; i < 8; i++)
        picks[i] = (uint16_t)(0xFF00 | (i / 4 * format + i % 4));
    const uint8x16_t order = vreinterpretq_u8_u16(vld1q_u16(picks));
    for (size_t side = 0; side < 2; side++, out += 3 * taps.count)
        for (size_t x = 0; x < taps.count; x += 8) {
            const uint8_t *row = side ? lower : upper;
            uint8x8_t two[4];
            for (size_t k = 0; k < 4; k++)
                two[k] = to_levels(one_across(row, format, order, &taps, x + 2 * k),
                                   one_across(row, format, order, &taps, x + 2 * k + 1));
            gr_save_eight(two, 3, taps.count, out + x);
        }
    return true;
}

static size_t down_vectors(const uint8_t *first, size_t stride, const int16_t *weights,
                           size_t rows, size_t width, uint8_t *out)
{
    size_t x = 0;
    for (; x + 16 <= width; x += 16) {
        const int32x4_t zero = vdupq_n_s32(0);
        int32x4_t sums[4] = {zero, zero, zero, zero};
        for (size_t t = 0; t < rows; t++) {
            const uint8x16_t levels = vld1q_u8(first + t * stride + x);
            const int16x8_t words[2] = {vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(levels))),
                                        vreinterpretq_s16_u16(vmovl_high_u8(levels))};
            for (int k = 0; k < 2; k++) {
                sums[2 * k] = vmlal_n_s16(sums[2 * k], vget_low_s16(words[k]), weights[t]);
                sums[2 * k + 1] = vmlal_high_n_s16(sums[2 * k + 1], words[k], weights[t]);
            }
        }
        vst1q_u8(out + x, vcombine_u8(to_levels(sums[0], sums[1]), to_levels(sums[2], sums[3])));
    }
    return x;
}
#endif

static inline uint8_t weighted_sum(const uint8_t *first, size_t step, const int16_t *weights,
                                   size_t count)
{
    int sum = HALF;
    for (size_t t = 0; t < count; t++)
        sum += first[t * step] * weights[t];
    return gr_clipped(sum >> GR_WEIGHT_BITS);
}

void gr_convolve_across(const uint8_t *upper, const uint8_t *lower, gr_format format,
                        const gr_taps *taps, uint8_t *out)
{
    if (format != GR_GREY && GR_BY_VECTORS(across_vectors(upper, lower, format, taps, out)))
        return;
    const size_t pixel_size = format, channels = gr_channels_of(format);
    for (size_t plane = 0; plane < 2 * channels; plane++) {
        const uint8_t *row = (plane < channels ? upper : lower) + plane % channels;
        for (size_t x = 0; x < taps->count; x++)
            *out++ = weighted_sum(row + (size_t)taps->firsts[x] * pixel_size, pixel_size,
                                  taps->weights + x * taps->each, taps->each);
    }
}

void gr_convolve_down(const uint8_t *first, size_t stride, const int16_t *weights, size_t rows,
                      size_t width, uint8_t *out)
{
    size_t x = GR_BY_VECTORS(down_vectors(first, stride, weights, rows, width, out));
    for (; x < width; x++)
        out[x] = weighted_sum(first + x, stride, weights, rows);
}
