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

void gr_portable_warp(gr_kernel_table *table)
{
    table->interpolate = interpolate;
    table->interpolate_in_32nds = interpolate_in_32nds;
}
