/* Where 32 pixels lie on the hexagon of hues. The kernels that turn hues begin with this. */
#ifndef GR_AVX2_HEXAGON_H
#define GR_AVX2_HEXAGON_H

#include "avx2.h"

#ifdef GR_X86_64

/* Each has a byte for each pixel. */
typedef struct {
    __m256i high, low, range;
    /* 0, 2 or 4 sixths of a turn, as red, green or blue is the highest. In a tie the first wins. */
    __m256i sixths;
    __m256i ahead, behind; /* the channel after the highest, and the one before it */
} gr_hexagon;

GR_AVX2 GR_INLINE gr_hexagon gr_hexagon_of(__m256i red, __m256i green, __m256i blue)
{
    const __m256i high = _mm256_max_epu8(_mm256_max_epu8(red, green), blue);
    const __m256i low = _mm256_min_epu8(_mm256_min_epu8(red, green), blue);
    const __m256i is_red = _mm256_cmpeq_epi8(high, red), is_green = _mm256_cmpeq_epi8(high, green);
    const __m256i unless_red = _mm256_blendv_epi8(gr_bytes(4), gr_bytes(2), is_green);
    return (gr_hexagon){
        .high = high,
        .low = low,
        .range = _mm256_sub_epi8(high, low),
        .sixths = _mm256_andnot_si256(is_red, unless_red),
        .ahead = _mm256_blendv_epi8(_mm256_blendv_epi8(red, blue, is_green), green, is_red),
        .behind = _mm256_blendv_epi8(_mm256_blendv_epi8(green, red, is_green), blue, is_red),
    };
}

/* Words: the hue in sixths of a turn, from -1 to 5, times the range. */
GR_AVX2 GR_INLINE __m256i gr_positions(const gr_hexagon *h, int half)
{
    const __m256i rise =
        _mm256_maddubs_epi16(gr_byte_pairs(h->ahead, h->behind, half), gr_words(0xFF01));
    const __m256i start =
        _mm256_mullo_epi16(gr_as_words(h->range, half), gr_as_words(h->sixths, half));
    return _mm256_add_epi16(start, rise);
}

/* Bytes of at least 1, to divide by. */
GR_AVX2 GR_INLINE __m256i gr_divisors(__m256i bytes)
{
    return _mm256_max_epu8(bytes, gr_bytes(1));
}
#endif

#endif
