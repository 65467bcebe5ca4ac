/* The two halves of a Gaussian blur. */
#include "avx2.h"

#ifdef GR_X86_64

GR_AVX2 static void blur_down(const uint8_t *const *rows, const gr_blur_weights *k, size_t width,
                              int16_t *sums)
{
    if (width < 32) {
        gr_portable.blur_down(rows, k, width, sums);
        return;
    }
    const __m256i scale = _mm256_set1_epi8(1 << GR_BLUR_BITS);
    for (size_t next = 0; next < width; next += 32) {
        const size_t x = next + 32 < width ? next : width - 32;
        __m256i low = {0}, high = {0};
        for (int i = 0; i <= k->radius; i++) {
            const __m256i a = gr_load(rows[-i] + x), b = gr_load(rows[i] + x);
            const __m256i weight = _mm256_set1_epi16(k->weights[i]);
#define WEIGHED(pairs) _mm256_mulhrs_epi16(_mm256_maddubs_epi16(pairs, scale), weight)
            low = _mm256_add_epi16(low, WEIGHED(_mm256_unpacklo_epi8(a, b)));
            high = _mm256_add_epi16(high, WEIGHED(_mm256_unpackhi_epi8(a, b)));
        }
        _mm256_storeu_si256((__m256i *)(sums + x), _mm256_permute2x128_si256(low, high, 0x20));
        _mm256_storeu_si256((__m256i *)(sums + x + 16), _mm256_permute2x128_si256(low, high, 0x31));
    }
}

GR_AVX2 static void blur_across(const int16_t *sums, const gr_blur_weights *k, size_t width,
                                uint8_t *out)
{
    if (width < 32) {
        gr_portable.blur_across(sums, k, width, out);
        return;
    }
    const __m256i half = _mm256_set1_epi16(1 << (GR_BLUR_BITS - 1));
    for (size_t next = 0; next < width; next += 32) {
        const size_t x = next + 32 < width ? next : width - 32;
        __m256i totals[2] = {half, half};
        for (int i = 0; i <= k->radius; i++)
            for (int part = 0; part < 2; part++) {
                const int16_t *at = sums + x + 16 * part;
                const __m256i pairs = _mm256_adds_epi16(gr_load(at - i), gr_load(at + i));
                totals[part] = _mm256_add_epi16(
                    totals[part], _mm256_mulhrs_epi16(pairs, _mm256_set1_epi16(k->weights[i])));
            }
        const __m256i levels = _mm256_packus_epi16(_mm256_srai_epi16(totals[0], GR_BLUR_BITS),
                                                   _mm256_srai_epi16(totals[1], GR_BLUR_BITS));
        _mm256_storeu_si256((__m256i *)(out + x), _mm256_permute4x64_epi64(levels, 0xD8));
    }
}

void gr_avx2_blur(gr_kernel_table *table)
{
    table->blur_down = blur_down;
    table->blur_across = blur_across;
}

#endif
