/* The kernels for x86-64 with AVX2 and FMA, and the pieces that they share. */
#ifndef GR_AVX2_H
#define GR_AVX2_H

#include "../kernels.h"

/* Each puts the kernels of one file into a table. */
void gr_avx2_antialias(gr_kernel_table *table);
void gr_avx2_bilinear(gr_kernel_table *table);
void gr_avx2_blur(gr_kernel_table *table);
void gr_avx2_colour(gr_kernel_table *table);
void gr_avx2_convolve(gr_kernel_table *table);
void gr_avx2_float_sums(gr_kernel_table *table);
void gr_avx2_floats(gr_kernel_table *table);
void gr_avx2_hsv(gr_kernel_table *table);
void gr_avx2_hue(gr_kernel_table *table);
void gr_avx2_pillow_hue(gr_kernel_table *table);
void gr_avx2_rows(gr_kernel_table *table);
void gr_avx2_values(gr_kernel_table *table);
void gr_avx2_warp(gr_kernel_table *table);

#ifdef GR_X86_64
#define GR_AVX2 GR_TARGET("avx2,fma")

GR_AVX2 GR_INLINE __m256i gr_load(const void *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

GR_AVX2 GR_INLINE void gr_save(void *at, __m256i values)
{
    _mm256_storeu_si256((__m256i *)at, values);
}

GR_AVX2 GR_INLINE __m256i gr_bytes(int value)
{
    return _mm256_set1_epi8((char)value);
}

GR_AVX2 GR_INLINE __m256i gr_words(int value)
{
    return _mm256_set1_epi16((short)value);
}

/* Half of the bytes of two vectors, in turn. Packing the two halves restores their order. */
GR_AVX2 GR_INLINE __m256i gr_byte_pairs(__m256i even, __m256i odd, int half)
{
    return half ? _mm256_unpackhi_epi8(even, odd) : _mm256_unpacklo_epi8(even, odd);
}

GR_AVX2 GR_INLINE __m256i gr_as_words(__m256i bytes, int half)
{
    return gr_byte_pairs(bytes, _mm256_setzero_si256(), half);
}

/* The same from words that are not negative. */
GR_AVX2 GR_INLINE __m256i gr_as_dwords(__m256i words, int half)
{
    const __m256i zero = _mm256_setzero_si256();
    return half ? _mm256_unpackhi_epi16(words, zero) : _mm256_unpacklo_epi16(words, zero);
}

GR_AVX2 GR_INLINE __m256 gr_as_floats(__m256i words, int half)
{
    return _mm256_cvtepi32_ps(gr_as_dwords(words, half));
}

/* Two 16-bit words, in turn. */
GR_AVX2 GR_INLINE __m256i gr_word_pairs(int even, int odd)
{
    return _mm256_set1_epi32(odd * 65536 + (even & 0xFFFF));
}

GR_AVX2 GR_INLINE __m256 gr_times(__m256 values, float factor)
{
    return _mm256_mul_ps(values, _mm256_set1_ps(factor));
}

GR_AVX2 GR_INLINE __m256 gr_plus(__m256 values, float term)
{
    return _mm256_add_ps(values, _mm256_set1_ps(term));
}

/* 32 levels as floats. They are out of order, in the way that `gr_narrowed` undoes. */
GR_AVX2 static inline void gr_widen(const uint8_t *levels, __m256 values[4])
{
    const __m256i bytes = gr_load(levels), zero = _mm256_setzero_si256();
    const __m256i words[2] = {_mm256_unpacklo_epi8(bytes, zero), _mm256_unpackhi_epi8(bytes, zero)};
    for (int i = 0; i < 2; i++) {
        values[2 * i] = _mm256_cvtepi32_ps(_mm256_unpacklo_epi16(words[i], zero));
        values[2 * i + 1] = _mm256_cvtepi32_ps(_mm256_unpackhi_epi16(words[i], zero));
    }
}

/* Truncates and clips. */
GR_AVX2 GR_INLINE __m256i gr_narrowed(const __m256 values[4])
{
    __m256i words[2];
    for (int i = 0; i < 2; i++)
        words[i] = _mm256_packs_epi32(_mm256_cvttps_epi32(values[2 * i]),
                                      _mm256_cvttps_epi32(values[2 * i + 1]));
    return _mm256_packus_epi16(words[0], words[1]);
}

/* In each lane, four RGBX pixels as RRRR GGGG BBBB XXXX. */
GR_AVX2 GR_INLINE __m256i gr_by_channel(__m256i pixels)
{
    const __m128i order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm256_shuffle_epi8(pixels, _mm256_broadcastsi128_si256(order));
}

/* Saves two results of `gr_by_channel` as 8 levels in each plane. A lane belongs to a row. */
GR_AVX2 GR_INLINE void gr_save_eight(__m256i left, __m256i right, size_t channels, size_t pitch,
                                     uint8_t *upper, uint8_t *lower)
{
    const __m256i red_green = _mm256_unpacklo_epi32(left, right);
    const __m256i blue = _mm256_unpackhi_epi32(left, right);
    const __m128i parts[4] = {_mm256_castsi256_si128(red_green), _mm256_castsi256_si128(blue),
                              _mm256_extracti128_si256(red_green, 1),
                              _mm256_extracti128_si256(blue, 1)};
    for (size_t row = 0; row < 2; row++) {
        uint8_t *red = row ? lower : upper;
        _mm_storel_epi64((__m128i *)red, parts[2 * row]);
        if (channels == 3) {
            _mm_storeh_pi((__m64 *)(red + pitch), _mm_castsi128_ps(parts[2 * row]));
            _mm_storel_epi64((__m128i *)(red + 2 * pitch), parts[2 * row + 1]);
        }
    }
}

/* In each lane, pixels 2 * pair and the next, of `size` bytes, as the words R R G G B B 0 0. */
GR_AVX2 GR_INLINE __m256i gr_pixel_pair(__m256i pixels, size_t size, size_t pair)
{
    const char a = (char)(2 * pair * size), b = (char)(a + size);
    const __m128i order =
        _mm_setr_epi8(a, -1, b, -1, a + 1, -1, b + 1, -1, a + 2, -1, b + 2, -1, -1, -1, -1, -1);
    return _mm256_shuffle_epi8(pixels, _mm256_broadcastsi128_si256(order));
}

GR_AVX2 static inline __m256i gr_load_lanes(const void *low, const void *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)),
                                   _mm_loadu_si128(high), 1);
}
#endif

#endif
