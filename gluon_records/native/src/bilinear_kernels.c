#include "bilinear_kernels.h"

#include "vectors.h"

#define HALF_BLOCK (GR_BLOCK / 2)

static bool is_padding(gr_tap tap)
{
    return !tap.weights[0] && !tap.weights[1];
}

/* The first position that half a block reads, or 0 if it is all padding. */
static int32_t start_of(const gr_tap *taps)
{
    int32_t lowest = INT32_MAX;
    for (size_t i = 0; i < HALF_BLOCK; i++)
        lowest = !is_padding(taps[i]) && taps[i].first < lowest ? taps[i].first : lowest;
    return lowest == INT32_MAX ? 0 : lowest;
}

size_t gr_columns_size(const gr_columns *columns)
{
    return columns->count / GR_BLOCK * sizeof(gr_block) + 2 * columns->count * columns->windows;
}

void gr_arrange_columns(gr_columns *columns, uint8_t *memory)
{
    const size_t count = columns->count, windows = columns->windows;
    columns->picks = memset(memory, 128, 2 * count * windows);
    columns->blocks = (gr_block *)(memory + 2 * count * windows);
    for (size_t x = 0; x < count; x += HALF_BLOCK) {
        const gr_tap *taps = columns->taps + x;
        gr_block *block = columns->blocks + x / GR_BLOCK;
        uint8_t *picks = memory + x / GR_BLOCK * windows * 2 * GR_BLOCK;
        const int32_t start = start_of(taps);
        block->starts[x / HALF_BLOCK % 2] = (size_t)start;
        for (size_t i = 0; i < GR_BLOCK; i++) {
            const gr_tap *tap = taps + i / 2;
            const size_t slot = 2 * (x % GR_BLOCK) + i;
            const size_t at = (size_t)((i % 2 ? tap->second : tap->first) - start);
            const int weight = tap->weights[i % 2], coarse = weight / 16 - weight / GR_WEIGHT_ONE;
            block->coarse[slot] = (int8_t)coarse;
            block->fine[slot] = (int8_t)(weight - 16 * coarse);
            if (weight)
                picks[at / GR_BLOCK * 2 * GR_BLOCK + slot] = at % GR_BLOCK;
        }
    }
}

#if defined(GR_X86_VECTORS)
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

GR_AVX2 static bool columns_vectors(const uint8_t *planes, size_t pitch, size_t channels,
                                    const gr_columns *columns, int16_t *values)
{
    if (channels == 1)
        columns_with(planes, pitch, 1, *columns, columns->windows, values);
    else if (columns->windows == 1)
        columns_with(planes, pitch, 3, *columns, 1, values);
    else
        columns_with(planes, pitch, 3, *columns, columns->windows, values);
    return true;
}

GR_AVX2 static size_t rows_vectors(const int16_t *upper, const int16_t *lower,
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
    return i;
}
#elif defined(GR_NEON)
GR_INLINE uint16x8_t weighed_pairs(uint8x16_t pairs, const int8_t *signed_weights)
{
    const uint8x16_t weights = vreinterpretq_u8_s8(vld1q_s8(signed_weights));
    return vpaddq_u16(vmull_u8(vget_low_u8(pairs), vget_low_u8(weights)),
                      vmull_high_u8(pairs, weights));
}

static bool columns_vectors(const uint8_t *planes, size_t pitch, size_t channels,
                            const gr_columns *shared, int16_t *values)
{
    const gr_columns columns = *shared;
    for (size_t c = 0; c < channels; c++, planes += pitch)
        for (size_t x = 0; x < columns.count; x += GR_BLOCK)
            for (size_t half = 0; half < 2; half++, values += HALF_BLOCK) {
                const gr_block *block = columns.blocks + x / GR_BLOCK;
                const uint8_t *levels = planes + block->starts[half];
                const uint8_t *picks = columns.picks + 2 * x * columns.windows + half * GR_BLOCK;
                uint8x16_t pairs = vdupq_n_u8(0);
                for (size_t at = 0; at < columns.windows * GR_BLOCK; at += GR_BLOCK)
                    pairs = vqtbx1q_u8(pairs, vld1q_u8(levels + at), vld1q_u8(picks + 2 * at));
                const uint16x8_t coarse = weighed_pairs(pairs, block->coarse + half * GR_BLOCK);
                const uint16x8_t fine = weighed_pairs(pairs, block->fine + half * GR_BLOCK);
                vst1q_s16(values, vreinterpretq_s16_u16(vsraq_n_u16(coarse, fine, 4)));
            }
    return true;
}

static size_t rows_vectors(const int16_t *upper, const int16_t *lower, const int16_t weights[2],
                           size_t count, uint8_t *levels)
{
    const int16x8_t above = vdupq_n_s16(weights[0]), below = vdupq_n_s16(weights[1]);
    size_t i = 0;
    for (; i + 8 <= count; i += 8) { /* vqdmulh doubles, and the shifts undo that */
        const int16x8_t part = vshrq_n_s16(vqdmulhq_s16(vld1q_s16(upper + i), above), 1);
        const int16x8_t sum = vsraq_n_s16(part, vqdmulhq_s16(vld1q_s16(lower + i), below), 1);
        vst1_u8(levels + i, vqrshrun_n_s16(sum, 2));
    }
    return i;
}
#endif

void gr_blend_columns(const uint8_t *planes, size_t pitch, size_t channels,
                      const gr_columns *columns, int16_t *restrict values)
{
    if (GR_BY_VECTORS(columns_vectors(planes, pitch, channels, columns, values)))
        return;
    for (size_t c = 0; c < channels; c++, planes += pitch)
        for (const gr_tap *t = columns->taps; t < columns->taps + columns->count; t++)
            *values++ = (int16_t)((planes[t->first] * t->weights[0] +
                                   planes[t->second] * t->weights[1]) >> 4);
}

void gr_blend_rows(const int16_t *upper, const int16_t *lower, const int16_t weights[2],
                   size_t count, uint8_t *restrict levels)
{
    const int16_t above = weights[0], below = weights[1];
    size_t i = GR_BY_VECTORS(rows_vectors(upper, lower, weights, count, levels));
    for (; i < count; i++) {
        int16_t sum = (int16_t)((int16_t)(upper[i] * above >> 16) +
                                (int16_t)(lower[i] * below >> 16) + 2);
        levels[i] = (uint8_t)(sum >> 2);
    }
}
