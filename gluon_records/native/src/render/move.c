#include "move.h"

#include <string.h>

#include "../kernels/kernels.h"

/* Setting up a store costs as much as a short row does. */
#define ROWS_PER_STORE 16

void gr_move_reach(const gr_axis *a, int64_t i, int64_t reach[2])
{
    reach[0] = reach[1] = a->window_start + gr_scaled_position(a, i);
}

static const uint8_t *source_row(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                                 size_t row)
{
    return gr_pixel_at(source, x->window_start + x->keep_start,
                       y->window_start + gr_scaled_position(y, (int64_t)row));
}

/* Copies one of the kept rows into planes that are `pitch` apart. */
static void copy_to_planes(const gr_pixels *source, const gr_axis *x, const gr_axis *y, size_t row,
                           size_t pitch, uint8_t *planes)
{
    const size_t width = (size_t)x->keep_size, channels = gr_channels_of(source->format);
    const uint8_t *from = source_row(source, x, y, row);
    if (source->plane_pitch)
        gr_kernels->copy_planes(from, source->plane_pitch, channels, width, x->flip, pitch, planes);
    else
        gr_kernels->split_row(from, width, x->flip, source->format, pitch, planes);
}

bool gr_move(const gr_pixels *source, const gr_axis *x, const gr_axis *y, gr_sink *sink,
             gr_scratch *scratch)
{
    const size_t width = (size_t)x->keep_size, height = (size_t)y->keep_size;
    const size_t channels = gr_channels_of(source->format);
    if (gr_takes_planes(sink)) {
        for (size_t row = 0; row < height; row++)
            copy_to_planes(source, x, y, row, gr_sink_pitch(sink), gr_sink_row(sink, row));
        return true;
    }
    if (gr_takes_levels(sink) && source->format == GR_RGB && !source->plane_pitch && !x->flip) {
        const size_t stride = gr_row_pitch(sink->output, width) * GR_RGB;
        for (size_t row = 0; row < height; row++)
            memcpy(sink->out + row * stride, source_row(source, x, y, row), width * GR_RGB);
        return true;
    }
    const size_t pitch = ROWS_PER_STORE * width;
    if (!gr_reserve(scratch, pitch * channels))
        return false;
    for (size_t first = 0; first < height; first += ROWS_PER_STORE) {
        const size_t count = height - first < ROWS_PER_STORE ? height - first : ROWS_PER_STORE;
        for (size_t row = 0; row < count; row++)
            copy_to_planes(source, x, y, first + row, pitch, scratch->data + row * width);
        gr_put_rows(sink, scratch->data, pitch, count);
    }
    return true;
}
