#include "idct.h"

#include "../../kernels/avx2/avx2.h"

#ifdef GR_X86_64

/* The first pass keeps two more bits than a sample has, and the weights have thirteen. */
#define FIRST_SHIFT (13 - 2)
#define SECOND_SHIFT (13 + 2 + 3)

GR_AVX2 GR_INLINE __m256i weigh(__m256i pairs, int first, int second)
{
    return _mm256_madd_epi16(pairs, gr_word_pairs(first, second));
}

/* Eight transforms of eight points. The weights are libjpeg's constants, multiplied out. */
GR_AVX2 GR_INLINE void transform(const __m256i in[4], __m256i out[8], int shift, int bias)
{
    static const int odd_weights[4][4] = {{2260, 6437, 9633, 11363},
                                          {-6436, -11362, -2259, 9633},
                                          {9633, 2261, -11362, 6437},
                                          {-11363, 9633, -6436, 2260}};
    const __m256i rounding = _mm256_set1_epi32(bias * (1 << shift) + (1 << (shift - 1)));
    const __m256i sum = _mm256_add_epi32(weigh(in[0], 8192, 8192), rounding);
    const __m256i difference = _mm256_add_epi32(weigh(in[0], 8192, -8192), rounding);
    const __m256i outer = weigh(in[1], 10703, 4433), inner = weigh(in[1], 4433, -10704);
    const __m256i even[4] = {_mm256_add_epi32(sum, outer), _mm256_add_epi32(difference, inner),
                             _mm256_sub_epi32(difference, inner), _mm256_sub_epi32(sum, outer)};
    for (int i = 0; i < 4; i++) {
        const int *w = odd_weights[i];
        const __m256i odd = _mm256_add_epi32(weigh(in[2], w[0], w[1]), weigh(in[3], w[2], w[3]));
        out[i] = _mm256_srai_epi32(_mm256_add_epi32(even[i], odd), shift);
        out[7 - i] = _mm256_srai_epi32(_mm256_sub_epi32(even[i], odd), shift);
    }
}

/* From two rows in each vector to a pair of columns in each. */
GR_AVX2 GR_INLINE void transpose(const __m256i rows[4], __m256i pairs[4])
{
    __m256 halves[2][2];
    for (int i = 0; i < 2; i++) {
        const __m256 a = _mm256_castsi256_ps(rows[2 * i]), b = _mm256_castsi256_ps(rows[2 * i + 1]);
        halves[0][i] = _mm256_shuffle_ps(a, b, 0x88);
        halves[1][i] = _mm256_shuffle_ps(a, b, 0xDD);
    }
    for (int i = 0; i < 2; i++) {
        pairs[i] = _mm256_castps_si256(_mm256_permute2f128_ps(halves[i][0], halves[i][1], 0x20));
        pairs[2 + i] =
            _mm256_castps_si256(_mm256_permute2f128_ps(halves[i][0], halves[i][1], 0x31));
    }
}

GR_AVX2 GR_INLINE void store_samples(const __m256i columns[8], uint8_t *samples, size_t stride)
{
    const __m256i by_rows = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    __m256i sides[2];
    for (int i = 0; i < 2; i++, columns += 4)
        sides[i] =
            _mm256_shuffle_epi8(_mm256_packus_epi16(_mm256_packs_epi32(columns[0], columns[1]),
                                                    _mm256_packs_epi32(columns[2], columns[3])),
                                by_rows);
    const __m256i upper = _mm256_unpacklo_epi32(sides[0], sides[1]);
    const __m256i lower = _mm256_unpackhi_epi32(sides[0], sides[1]);
    const __m128i two_rows[4] = {_mm256_castsi256_si128(upper), _mm256_castsi256_si128(lower),
                                 _mm256_extracti128_si256(upper, 1),
                                 _mm256_extracti128_si256(lower, 1)};
    for (int i = 0; i < 4; i++, samples += 2 * stride) {
        _mm_storel_epi64((__m128i *)samples, two_rows[i]);
        _mm_storeh_pi((__m64 *)(samples + stride), _mm_castsi128_ps(two_rows[i]));
    }
}

GR_AVX2 bool gr_idct(JBLOCK *blocks, size_t count, size_t step, const JCOEF *quantisation,
                     uint8_t *samples, size_t stride, size_t spacing)
{
    __m256i magnitudes = _mm256_setzero_si256();
    for (size_t b = 0; b < count; b++) {
        __m256i *block = (__m256i *)(blocks + b * step), pairs[4], packed[4], points[8];
        for (int i = 0; i < 4; i++) {
            pairs[i] = _mm256_mullo_epi16(_mm256_loadu_si256(block + i),
                                          _mm256_loadu_si256((const __m256i *)quantisation + i));
            _mm256_storeu_si256(block + i, _mm256_setzero_si256());
        }
        transform(pairs, points, FIRST_SHIFT, 0);
        for (int i = 0; i < 4; i++) {
            packed[i] = _mm256_packs_epi32(points[2 * i], points[2 * i + 1]);
            magnitudes = _mm256_or_si256(magnitudes, _mm256_abs_epi16(packed[i]));
        }
        transpose(packed, pairs);
        transform(pairs, points, SECOND_SHIFT, CENTERJSAMPLE);
        store_samples(points, samples + b * spacing, stride);
    }
    /* Below 2 ** 14, no sum of two of them overflows, and the coefficients were smaller still. */
    return _mm256_testz_si256(magnitudes, _mm256_set1_epi16(-0x4000));
}

#endif
