/* The two halves of bilinear resampling. */
#include "neon.h"

#ifdef GR_NEON

GR_INLINE uint16x8_t weighed_pairs(uint8x16_t pairs, const int8_t *signed_weights)
{
    const uint8x16_t weights = vreinterpretq_u8_s8(vld1q_s8(signed_weights));
    return vpaddq_u16(vmull_u8(vget_low_u8(pairs), vget_low_u8(weights)),
                      vmull_high_u8(pairs, weights));
}

static void blend_columns(const uint8_t *planes, size_t pitch, size_t channels,
                          const gr_columns *shared, int16_t *values)
{
    const gr_columns columns = *shared;
    for (size_t c = 0; c < channels; c++, planes += pitch)
        for (size_t x = 0; x < columns.count; x += GR_BLOCK)
            for (size_t half = 0; half < 2; half++, values += GR_HALF_BLOCK) {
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
}

static void blend_rows(const int16_t *upper, const int16_t *lower, const int16_t weights[2],
                       size_t count, uint8_t *levels)
{
    const int16x8_t above = vdupq_n_s16(weights[0]), below = vdupq_n_s16(weights[1]);
    size_t i = 0;
    for (; i + 8 <= count; i += 8) { /* vqdmulh doubles, and the shifts undo that */
        const int16x8_t part = vshrq_n_s16(vqdmulhq_s16(vld1q_s16(upper + i), above), 1);
        const int16x8_t sum = vsraq_n_s16(part, vqdmulhq_s16(vld1q_s16(lower + i), below), 1);
        vst1_u8(levels + i, vqrshrun_n_s16(sum, 2));
    }
    if (i < count)
        gr_portable.blend_rows(upper + i, lower + i, weights, count - i, levels + i);
}

void gr_neon_bilinear(gr_kernel_table *table)
{
    table->blend_columns = blend_columns;
    table->blend_rows = blend_rows;
}

#endif
