/* The weighted sums of antialiasing and of bicubic resampling. */
#include "neon.h"

#ifdef GR_NEON

static void sum_down(const gr_row_pair *shared, float *restrict sums)
{
    const gr_row_pair p = *shared;
    uint32_t picks[16];
    for (int i = 0; i < 16; i++)
        picks[i] = 0xFFFFFF00 | (uint32_t)(i / 4 * p.pixel_size + i % 4);
    for (int side = 0; side < 2; side++)
        for (ptrdiff_t x = 0; x < p.width; x += 4) {
            const float32x4_t zero = vdupq_n_f32(0);
            float32x4_t totals[4] = {zero, zero, zero, zero};
            for (ptrdiff_t t = 0; t < p.taps; t++) {
                const uint8x16_t pixels = vld1q_u8(p.firsts[side] + x * p.pixel_size + t * p.step);
                for (int k = 0; k < 4; k++) {
                    const uint8x16_t order = vreinterpretq_u8_u32(vld1q_u32(picks + 4 * k));
                    const uint32x4_t levels = vreinterpretq_u32_u8(vqtbl1q_u8(pixels, order));
                    totals[k] = vaddq_f32(totals[k],
                                          vmulq_n_f32(vcvtq_f32_u32(levels), p.weights[side][t]));
                }
            }
            for (int k = 0; k < 4; k++)
                vst1q_f32(sums + (x + k) * GR_COLUMN_SUMS + 4 * side, totals[k]);
        }
}

GR_INLINE uint16x4_t one_across(const float *sums, const gr_float_filter *f, ptrdiff_t x)
{
    const float *at = sums + (ptrdiff_t)f->firsts[x] * GR_COLUMN_SUMS;
    float32x4_t total = vdupq_n_f32(0);
    for (ptrdiff_t t = 0; t < f->taps; t++)
        total = vaddq_f32(total, vmulq_n_f32(vld1q_f32(at + t * f->step * GR_COLUMN_SUMS),
                                             f->weights[x * f->taps + t]));
    return vmovn_u32(vcvtq_u32_f32(vaddq_f32(total, vdupq_n_f32(0.5f))));
}

static void sum_across(const float *sums, const gr_float_filter *shared, size_t channels,
                       size_t area, uint8_t *const out[2])
{
    if (shared->count < 8) {
        gr_portable.sum_across(sums, shared, channels, area, out);
        return;
    }
    const gr_float_filter f = *shared;
    for (int side = 0; side < 2; side++, sums += 4)
        for (ptrdiff_t next = 0; next < f.count; next += 8) {
            const ptrdiff_t x = next + 8 < f.count ? next : f.count - 8;
            uint8x8_t two[4];
            for (int k = 0; k < 4; k++)
                two[k] = vqmovn_u16(vcombine_u16(one_across(sums, &f, x + 2 * k),
                                                 one_across(sums, &f, x + 2 * k + 1)));
            gr_save_eight(two, channels, area, out[side] + x);
        }
}

void gr_neon_antialias(gr_kernel_table *table)
{
    table->sum_down = sum_down;
    table->sum_across = sum_across;
}

#endif
