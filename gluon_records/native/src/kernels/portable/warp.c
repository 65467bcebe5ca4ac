/* Interpolating an RGBX image along a line. */
#include "portable.h"

static void interpolate(gr_walk l, int taps, size_t count, uint8_t *out)
{
    for (size_t i = 0; i < count; i++, gr_advance(&l))
        for (int c = 0; c < 3; c++) {
            int total = l.rounding;
            for (int r = 0; r < taps; r++) {
                int sum = 0;
                for (int t = 0; t < taps; t++)
                    sum += gr_walk_pixel(&l)[r * l.stride + 4 * t + c] * gr_walk_weights(&l,
                                                                                         l.x)[t];
                total += (sum >> 8) * gr_walk_weights(&l, l.y)[r];
            }
            out[4 * i + c] = gr_clipped(total >> 20);
        }
}

static void interpolate_in_32nds(gr_walk l, int64_t rows, size_t count, uint8_t *out)
{
    (void)rows;
    interpolate(l, 2, count, out);
}

/* In 16 bits throughout, so that the compiler makes vectors of eight. */
static void blend_warped_rows(const int16_t *restrict upper, const int16_t *restrict lower,
                              int phase, size_t count, uint8_t *restrict levels)
{
    const int16_t share = (int16_t)(phase * 32);
    for (size_t i = 0; i < count; i++) {
        const int16_t twice_the_rise = (int16_t)(2 * (lower[i] - upper[i]));
        levels[i] = (uint8_t)((int16_t)(upper[i] + (twice_the_rise * share >> 16)) >> 6);
    }
}

void gr_portable_warp(gr_kernel_table *table)
{
    table->blend_warped_rows = blend_warped_rows;
    table->interpolate = interpolate;
    table->interpolate_in_32nds = interpolate_in_32nds;
}
