/* The two halves of bilinear resampling. */
#include "avx2.h"

#ifdef GR_X86_64

GR_AVX2 GR_INLINE void columns_with(const uint8_t *planes, size_t pitch, size_t channels,
                                    gr_columns columns, size_t windows, int16_t *values)
{
    const gr_block *block = columns.blocks;
    for (size_t x = 0; x < columns.count; x += GR_BLOCK, block++) {
        const uint8_t *low = planes + block->starts[0], *high = planes + block->starts[1];
        const __m256i coarse = gr_load(block->coarse), fine = gr_load(block->fine);
        const __m256i none = _mm256_setzero_si256();
        __m256i pairs[3] = {none, none, none};
        for (size_t at = 0; at < windows * GR_BLOCK; at += GR_BLOCK) {
            const __m256i picks = gr_load(columns.picks + 2 * (x * windows + at));
            for (size_t c = 0; c < channels; c++) {
                const __m256i levels = gr_load_lanes(low + c * pitch + at, high + c * pitch + at);
                pairs[c] = _mm256_or_si256(pairs[c], _mm256_shuffle_epi8(levels, picks));
            }
        }
        for (size_t c = 0; c < channels; c++)
            gr_save(values + c * columns.count + x,
                    _mm256_add_epi16(_mm256_maddubs_epi16(pairs[c], coarse),
                                     _mm256_srli_epi16(_mm256_maddubs_epi16(pairs[c], fine), 4)));
    }
}

GR_AVX2 static void blend_columns(const uint8_t *planes, size_t pitch, size_t channels,
                                  const gr_columns *columns, int16_t *values)
{
    if (channels == 1)
        columns_with(planes, pitch, 1, *columns, columns->windows, values);
    else if (columns->windows == 1)
        columns_with(planes, pitch, 3, *columns, 1, values);
    else
        columns_with(planes, pitch, 3, *columns, columns->windows, values);
}

GR_AVX2 static void blend_rows(const int16_t *upper, const int16_t *lower,
                               const int16_t weights[2], size_t count, uint8_t *levels)
{
    const __m256i above = _mm256_set1_epi16(weights[0]), below = _mm256_set1_epi16(weights[1]);
    size_t i = 0;
    for (__m256i words[2]; i + 32 <= count; i += 32) {
        for (size_t k = 0; k < 2; k++) {
            const __m256i sum =
                _mm256_add_epi16(_mm256_mulhi_epi16(gr_load(upper + i + 16 * k), above),
                                 _mm256_mulhi_epi16(gr_load(lower + i + 16 * k), below));
            words[k] = _mm256_mulhrs_epi16(sum, _mm256_set1_epi16(1 << 13)); /* (sum + 2) >> 2 */
        }
        const __m256i packed = _mm256_packus_epi16(words[0], words[1]);
        gr_save(levels + i, _mm256_permute4x64_epi64(packed, 0xD8));
    }
    if (i < count)
        gr_portable.blend_rows(upper + i, lower + i, weights, count - i, levels + i);
}

void gr_avx2_bilinear(gr_kernel_table *table)
{
    table->blend_columns = blend_columns;
    table->blend_rows = blend_rows;
}

#endif
