/* The choice between the AVX2 kernels and the portable ones, which give the same pixels. */
#ifndef GR_VECTORS_H
#define GR_VECTORS_H

#include <stdbool.h>
#include <stdint.h>

#include "platform/compiler.h"

/* Whether AVX2, FMA and BMI2 are in use. */
extern bool gr_vectors;

/* Turns the vector kernels on, where the processor has them, or off. Returns their state. */
bool gr_use_vectors(bool wanted);

#if defined(__x86_64__) && defined(__GNUC__)
#define GR_X86_VECTORS 1
#define GR_AVX2 GR_TARGET("avx2,fma")
#include <immintrin.h>

/* For a kernel that returns how much it has done, and leaves the rest to a portable loop. */
#define GR_BY_VECTORS(call) (gr_vectors ? call : 0)

/* Defines `name` as the GR_INLINE function `body`, which the compiler vectorises a second time. */
#define GR_COMPILED_TWICE(name, body, parameters, arguments)                                       \
    GR_AVX2 static void body##_avx2 parameters { body arguments; }                                 \
    void name parameters { gr_vectors ? body##_avx2 arguments : body arguments; }

/* 32 levels as floats. They are out of order, in the way that `gr_narrow` undoes. */
GR_AVX2 static inline void gr_widen(const uint8_t *levels, __m256 values[4])
{
    const __m256i bytes = _mm256_loadu_si256((const __m256i *)levels), zero = {0};
    const __m256i words[2] = {_mm256_unpacklo_epi8(bytes, zero), _mm256_unpackhi_epi8(bytes, zero)};
    for (int i = 0; i < 2; i++) {
        values[2 * i] = _mm256_cvtepi32_ps(_mm256_unpacklo_epi16(words[i], zero));
        values[2 * i + 1] = _mm256_cvtepi32_ps(_mm256_unpackhi_epi16(words[i], zero));
    }
}

/* Truncates and clips. */
GR_AVX2 static inline void gr_narrow(const __m256 values[4], uint8_t *levels)
{
    __m256i words[2];
    for (int i = 0; i < 2; i++)
        words[i] = _mm256_packs_epi32(_mm256_cvttps_epi32(values[2 * i]),
                                      _mm256_cvttps_epi32(values[2 * i + 1]));
    _mm256_storeu_si256((__m256i *)levels, _mm256_packus_epi16(words[0], words[1]));
}

/* In each lane, RGBX pixels number 2 * pair and the next as the words R R G G B B 0 0. */
GR_AVX2 static inline __m256i gr_pixel_pair(__m256i pixels, int pair)
{
    const __m256i order = _mm256_broadcastsi128_si256(
        pair ? _mm_setr_epi8(8, -1, 12, -1, 9, -1, 13, -1, 10, -1, 14, -1, -1, -1, -1, -1)
             : _mm_setr_epi8(0, -1, 4, -1, 1, -1, 5, -1, 2, -1, 6, -1, -1, -1, -1, -1));
    return _mm256_shuffle_epi8(pixels, order);
}

GR_AVX2 static inline __m256i gr_load_lanes(const void *low, const void *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)),
                                   _mm_loadu_si128(high), 1);
}
#else
#define GR_BY_VECTORS(call) 0
#define GR_COMPILED_TWICE(name, body, parameters, arguments)                                       \
    void name parameters { body arguments; }
#endif

GR_INLINE uint8_t gr_clipped(int level)
{
    return (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level);
}

#endif
