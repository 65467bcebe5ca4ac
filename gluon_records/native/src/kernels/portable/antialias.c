/* The weighted sums of antialiasing and of bicubic resampling. */
#include "portable.h"

static void sum_down(const gr_row_pair *shared, float *restrict sums)
{
    const gr_row_pair p = *shared;
    const ptrdiff_t width = p.width;
    memset(sums, 0, (size_t)width * GR_COLUMN_SUMS * sizeof *sums);
    for (int side = 0; side < 2; side++, sums += 4)
        for (ptrdiff_t t = 0; t < p.taps; t++)
            for (ptrdiff_t x = 0; x < width; x++)
                for (ptrdiff_t c = 0; c < 4; c++)
                    sums[x * GR_COLUMN_SUMS + c] +=
                        p.firsts[side][t * p.step + x * p.pixel_size + c] * p.weights[side][t];
}

static void sum_across(const float *sums, const gr_float_filter *f, size_t channels, size_t area,
                       uint8_t *const out[2])
{
    for (ptrdiff_t x = 0; x < f->count; x++) {
        float totals[GR_COLUMN_SUMS] = {0};
        for (ptrdiff_t t = 0; t < f->taps; t++)
            for (int i = 0; i < GR_COLUMN_SUMS; i++)
                totals[i] += sums[(f->firsts[x] + t * f->step) * GR_COLUMN_SUMS + i] *
                             f->weights[x * f->taps + t];
        for (size_t side = 0; side < 2; side++)
            for (size_t c = 0; c < channels; c++)
                (out[side] + c * area)[x] = gr_clipped((int)(totals[4 * side + c] + 0.5f));
    }
}

void gr_portable_antialias(gr_kernel_table *table)
{
    table->sum_down = sum_down;
    table->sum_across = sum_across;
}
