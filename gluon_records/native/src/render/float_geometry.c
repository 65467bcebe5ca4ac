#include "float_geometry.h"

#include "../kernels/kernels.h"
#include "opencv_filters.h"

void gr_fill_floats(float value, size_t count, float *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = value;
}

/* Where one channel's row of the kept window begins in the result. */
static float *kept_row(const gr_floats *result, const gr_axis *x, const gr_axis *y, int channel,
                       int64_t row)
{
    return gr_float_row(result, channel, y->margin + row) + x->margin;
}

/* On an axis that is not resized: the source of the kept pixel number `i`. */
static int64_t source_of(const gr_axis *a, int64_t i)
{
    const int64_t position = gr_scaled_position(a, i);
    return a->window_start + (a->source_flip ? a->window_size - 1 - position : position);
}

static void move(const gr_floats *source, const gr_axis *x, const gr_axis *y,
                 const gr_floats *result)
{
    const bool is_reversed = !x->flip != !x->source_flip;
    const int64_t width = x->keep_size, left = source_of(x, 0);
    for (int c = 0; c < source->channels; c++)
        for (int64_t row = 0; row < y->keep_size; row++) {
            const float *restrict from = gr_float_row(source, c, source_of(y, row)) + left;
            float *restrict to = kept_row(result, x, y, c, row);
            if (is_reversed)
                for (int64_t i = 0; i < width; i++)
                    to[i] = from[-i];
            else
                memcpy(to, from, (size_t)width * sizeof *to);
        }
}

static bool resize(const gr_floats *source, const gr_plan *plan, const gr_axis *x, const gr_axis *y,
                   const gr_floats *result, gr_scratch *scratch)
{
    const size_t channels = (size_t)source->channels;
    const size_t row_size = (source->width * channels + GR_FLOAT_SLACK) * sizeof(float);
    const size_t sizes[] = {gr_pass_filter_size(plan, 0), gr_pass_filter_size(plan, 1),
                            source->height * sizeof(float *), row_size, row_size};
    void *parts[5];
    if (!gr_reserve_parts(scratch, 5, sizes, parts))
        return false;
    const gr_float_filter across = gr_pass_filter_of(plan, 0, parts[0]);
    const gr_float_filter down = gr_pass_filter_of(plan, 1, parts[1]);
    const gr_span columns = gr_rebase_filter(&across);
    const size_t width = (size_t)columns.size;
    const float **rows = parts[2];
    float *planes = parts[3], *pixels = memset(parts[4], 0, row_size);
    for (ptrdiff_t row = 0; row < down.count; row++) {
        const int64_t top = down.firsts[row];
        const gr_weighted_rows weighted = {rows, NULL, down.weights + row * down.taps,
                                           (size_t)down.taps};
        for (int c = 0; c < source->channels; c++) {
            for (ptrdiff_t t = 0; t < down.taps; t++)
                rows[t] = gr_float_row(source, c, top + t * down.step) + columns.lowest;
            gr_kernels->weigh_rows(weighted, width, planes + (size_t)c * width);
        }
        gr_kernels->store_values(planes, width, width, (gr_value_format){.channels = channels},
                                 pixels);
        gr_kernels->weigh_columns(pixels, channels == 1 ? GR_GREY : GR_RGB, &across, result->area,
                                  kept_row(result, x, y, 0, row));
    }
    return true;
}

bool gr_resample_floats(const gr_floats *source, const gr_plan *plan, const gr_floats *result,
                        gr_scratch *scratch)
{
    const gr_axis x = gr_axis_of(plan, 0, 1), y = gr_axis_of(plan, 1, 1);
    if (gr_is_padded(plan))
        for (int c = 0; c < result->channels; c++)
            gr_fill_floats((float)gr_fill_of(plan, c), result->area, gr_float_row(result, c, 0));
    if (gr_has_no_pixel(plan))
        return true;
    if (x.scaled_size != x.window_size || y.scaled_size != y.window_size)
        return resize(source, plan, &x, &y, result, scratch);
    move(source, &x, &y, result);
    return true;
}
