/* Weighted sums of levels, along a row and along a column. */
#include "neon.h"

#ifdef GR_NEON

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

static void convolve_across(const uint8_t *upper, const uint8_t *lower, gr_format format,
                            const gr_taps *shared, uint8_t *out)
{
    if (format == GR_GREY) {
        gr_portable.convolve_across(upper, lower, format, shared, out);
        return;
    }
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
}

static void convolve_down(const uint8_t *first, size_t stride, const int16_t *weights,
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
    gr_portable.convolve_down(first + x, stride, weights, rows, width - x, out + x);
}

void gr_neon_convolve(gr_kernel_table *table)
{
    table->convolve_across = convolve_across;
    table->convolve_down = convolve_down;
}

#endif
