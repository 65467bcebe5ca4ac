#include "float_geometry.h"

#include "../kernels/kernels.h"
#include "float_filter.h"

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
    const int64_t width = x->keep_size;
    for (int c = 0; c < source->channels; c++)
        for (int64_t row = 0; row < y->keep_size; row++) {
            const float *restrict from = gr_float_row(source, c, source_of(y, row)) + source_of(x, 0);
            float *restrict to = kept_row(result, x, y, c, row);
            if (is_reversed)
                for (int64_t i = 0; i < width; i++)
                    to[i] = from[-i];
            else
                memcpy(to, from, (size_t)width * sizeof *to);
        }
}

/* The channels share each position and weight, and their sums do not wait for each other. */
GR_INLINE void sum_across(const float *sums, size_t sums_pitch, gr_float_filter f, size_t channels,
                          size_t pitch, float *restrict out)
{
    for (ptrdiff_t x = 0; x < f.count; x++) {
        float totals[3] = {0};
        for (ptrdiff_t t = 0; t < f.taps; t++) {
            const float *column = sums + f.firsts[x] + t * f.step;
            for (size_t c = 0; c < channels; c++)
                totals[c] += column[c * sums_pitch] * f.weights[x * f.taps + t];
        }
        for (size_t c = 0; c < channels; c++)
            (out + c * pitch)[x] = totals[c];
    }
}

static bool resize(const gr_floats *source, const gr_axis *x, const gr_axis *y,
                   const gr_floats *result, gr_scratch *scratch)
{
    const gr_span columns = gr_span_of(x, gr_float_filter_reach);
    const size_t width = (size_t)columns.size;
    const size_t sizes[] = {gr_float_filter_size(x), gr_float_filter_size(y),
                            width * (size_t)source->channels * sizeof(float)};
    void *parts[3];
    if (!gr_reserve_parts(scratch, 3, sizes, parts))
        return false;
    const gr_float_filter across = gr_float_filter_of(x, columns.lowest, parts[0]);
    const gr_float_filter down = gr_float_filter_of(y, 0, parts[1]);
    float *sums = parts[2];
    for (ptrdiff_t row = 0; row < down.count; row++) {
        memset(sums, 0, sizes[2]);
        for (ptrdiff_t t = 0; t < down.taps; t++)
            for (int c = 0; c < source->channels; c++) {
                const float *from = gr_float_row(source, c, down.firsts[row] + t * down.step);
                gr_kernels->add_weighted(from + columns.lowest, NULL,
                                         down.weights[row * down.taps + t], width, sums + c * width);
            }
        float *out = kept_row(result, x, y, 0, row);
        if (source->channels == 3)
            sum_across(sums, width, across, 3, result->area, out);
        else
            sum_across(sums, width, across, 1, result->area, out);
    }
    return true;
}

bool gr_resample_floats(const gr_floats *source, const gr_plan *plan, const gr_floats *result,
                        gr_scratch *scratch)
{
    const gr_axis x = gr_axis_of(plan, 0, 1), y = gr_axis_of(plan, 1, 1);
    if (gr_is_padded(plan))
        gr_fill_floats((float)plan->fill, result->area * (size_t)result->channels, result->values);
    if (gr_has_no_pixel(plan))
        return true;
    if (x.scaled_size != x.window_size || y.scaled_size != y.window_size)
        return resize(source, &x, &y, result, scratch);
    move(source, &x, &y, result);
    return true;
}
