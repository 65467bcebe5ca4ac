#include "weighted.h"

#include "../kernels/kernels.h"

/* Sums `width` columns, and up to 3 more, for the two results that `rows` names. */
static void sum_down(const uint8_t *corner, size_t stride, gr_format format, ptrdiff_t width,
                     const gr_float_filter *down, const ptrdiff_t rows[2], float *restrict sums)
{
    gr_row_pair p = {.taps = down->taps, .step = down->step * (ptrdiff_t)stride, .width = width,
                  .pixel_size = format};
    for (int side = 0; side < 2; side++) {
        p.firsts[side] = corner + (size_t)down->firsts[rows[side]] * stride;
        p.weights[side] = down->weights + rows[side] * down->taps;
    }
    while (p.taps > 2 && p.weights[0][p.taps - 1] == 0 && p.weights[1][p.taps - 1] == 0)
        p.taps--;
    gr_kernels->sum_down(&p, sums);
}

bool gr_resample_weighted(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                          gr_sink *sink, gr_scratch *scratch)
{
    const gr_span columns = gr_span_of(x, gr_float_filter_reach);
    const size_t width = (size_t)x->keep_size, channels = gr_channels_of(source->format);
    const size_t sizes[] = {gr_float_filter_size(x), gr_float_filter_size(y),
                            (size_t)(columns.size + 3) * GR_COLUMN_SUMS * sizeof(float),
                            2 * width * channels};
    void *parts[4];
    if (!gr_reserve_parts(scratch, 4, sizes, parts))
        return false;
    const gr_float_filter across = gr_float_filter_of(x, columns.lowest, parts[0]);
    const gr_float_filter down = gr_float_filter_of(y, source->box.y, parts[1]);
    const uint8_t *corner = gr_pixel_at(source, columns.lowest, source->box.y);
    uint8_t *levels = parts[3], *const pair[2] = {levels, levels + width};
    for (ptrdiff_t row = 0; row < down.count; row += 2) {
        const ptrdiff_t rows[2] = {row, row + 1 < down.count ? row + 1 : row};
        sum_down(corner, source->stride, source->format, columns.size, &down, rows, parts[2]);
        gr_kernels->sum_across(parts[2], &across, channels, 2 * width, pair);
        gr_put_rows(sink, levels, 2 * width, (size_t)(rows[1] - row + 1));
    }
    return true;
}
