/* The choice between the vector kernels and the portable ones, which give the same pixels. */
#ifndef GR_VECTORS_H
#define GR_VECTORS_H

#include <stdbool.h>
#include <stdint.h>

#include "platform/compiler.h"
#include "platform/processor.h"

/* Whether AVX2, FMA and BMI2 are in use, or on Arm NEON. */
extern bool gr_vectors;

/* Turns the vector kernels on, where the processor has them, or off. Returns their state. */
bool gr_use_vectors(bool wanted);

#if defined(GR_X86_64)
#define GR_X86_VECTORS 1
#define GR_AVX2 GR_TARGET("avx2,fma")
#include <immintrin.h>
#elif defined(__AARCH64EL__) || defined(_M_ARM64)
#define GR_NEON 1
#include <arm_neon.h>
#endif

/* For a kernel that returns how much it has done, and leaves the rest to a portable loop. */
#if defined(GR_X86_VECTORS) || defined(GR_NEON)
#define GR_BY_VECTORS(call) (gr_vectors ? call : 0)
#else
#define GR_BY_VECTORS(call) 0
#endif

#ifdef GR_X86_VECTORS
/* The same, for a kernel that has no NEON version. */
#define GR_BY_AVX2(call) GR_BY_VECTORS(call)

/* Defines `name` as the GR_INLINE function `body`, which the compiler vectorises a second time. */
#define GR_COMPILED_TWICE(name, body, parameters, arguments)                                       \
    GR_AVX2 static void body##_avx2 parameters { body arguments; }                                 \
    void name parameters { gr_vectors ? body##_avx2 arguments : body arguments; }

GR_AVX2 GR_INLINE __m256i gr_load(const void *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}

GR_AVX2 GR_INLINE void gr_save(void *at, __m256i values)
{
    _mm256_storeu_si256((__m256i *)at, values);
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
#else
#define GR_BY_AVX2(call) 0
#define GR_COMPILED_TWICE(name, body, parameters, arguments)                                       \
    void name parameters { body arguments; }
#endif

#ifdef GR_NEON
/* Saves four pairs of RGBX pixels as 8 levels in each plane. */
GR_INLINE void gr_save_eight(const uint8x8_t pairs[4], size_t channels, size_t pitch, uint8_t *red)
{
    const uint8x8x2_t left = vuzp_u8(pairs[0], pairs[1]), right = vuzp_u8(pairs[2], pairs[3]);
    vst1_u8(red, vuzp1_u8(left.val[0], right.val[0]));
    if (channels == 3) {
        vst1_u8(red + pitch, vuzp1_u8(left.val[1], right.val[1]));
        vst1_u8(red + 2 * pitch, vuzp2_u8(left.val[0], right.val[0]));
    }
}
#endif

/* Asks for memory that will be read soon. A cached image comes from main memory, row by row. */
GR_INLINE void gr_read_soon(const uint8_t *first, size_t size)
{
    for (size_t at = 0; at < size; at += 64)
#if defined(GR_X86_VECTORS)
        _mm_prefetch((const char *)first + at, _MM_HINT_T0);
#elif defined(__GNUC__)
        __builtin_prefetch(first + at);
#else
        (void)first;
#endif
}

/* Without SSE4.1, floor is a call of the C library. */
GR_INLINE int64_t gr_floor(double value)
{
    const int64_t whole = (int64_t)value;
    return whole - ((double)whole > value);
}

GR_INLINE uint8_t gr_clipped(int level)
{
    return (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level);
}

#endif
