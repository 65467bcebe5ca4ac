/* Weighted sums of float32 values: the halves of resampling and blurring, and warps. */
#include "portable.h"

#include "../loops/rounding.h"

static void weigh_rows(gr_weighted_rows r, size_t count, float *restrict out)
{
    memset(out, 0, count * sizeof *out);
    for (size_t t = 0; t < r.taps; t++) {
        const float *row = r.rows[t], *twin = r.twins ? r.twins[t] : NULL, weight = r.weights[t];
        if (twin)
            for (size_t i = 0; i < count; i++)
                out[i] += (row[i] + twin[i]) * weight;
        else
            for (size_t i = 0; i < count; i++)
                out[i] += row[i] * weight;
    }
}

static void weigh_columns(const float *row, gr_format format, const gr_float_filter *f,
                          size_t pitch, float *restrict out)
{
    for (ptrdiff_t x = 0; x < f->count; x++) {
        float sums[4] = {0}; /* one too many, so that they are a vector */
        for (ptrdiff_t t = 0; t < f->taps; t++) {
            const float *pixel = row + (f->firsts[x] + t * f->step) * (ptrdiff_t)format;
            for (int c = 0; c < 4; c++)
                sums[c] += pixel[c] * f->weights[x * f->taps + t];
        }
        for (size_t c = 0; c < gr_channels_of(format); c++)
            (out + c * pitch)[x] = sums[c];
    }
}

GR_INLINE float between(float first, float second, float share)
{
    return first + (second - first) * share;
}

GR_INLINE float fraction_of(int64_t position, uint32_t kept_bits)
{
    return (float)(int32_t)(((uint32_t)position & kept_bits) >> 8) * 0x1p-24f;
}

static void take_nearest(gr_float_walk walk, size_t count, size_t pitch, float *restrict out)
{
    for (size_t i = 0; i < count; i++)
        for (size_t c = 0; c < walk.channels; c++)
            out[c * pitch + i] = gr_float_walk_pixel(&walk, i)[c];
}

static void interpolate_floats(gr_float_walk walk, size_t count, size_t pitch, float *restrict out)
{
    if (!walk.kept_bits) {
        take_nearest(walk, count, pitch, out);
        return;
    }
    const size_t next = walk.channels;
    for (size_t i = 0; i < count; i++) {
        const float right = fraction_of(walk.x + walk.offsets_x[i], walk.kept_bits);
        const float down = fraction_of(walk.y + walk.offsets_y[i], walk.kept_bits);
        const float *upper = gr_float_walk_pixel(&walk, i), *lower = upper + walk.stride;
        for (size_t c = 0; c < walk.channels; c++)
            out[c * pitch + i] = between(between(upper[c], lower[c], down),
                                         between(upper[next + c], lower[next + c], down), right);
    }
}

static void widen_levels(const uint8_t *restrict levels, size_t count, float *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = levels[i];
}

static void round_to_levels(const float *values, size_t count, float factor, uint8_t *out)
{
    gr_round_to_levels_loop(values, count, factor, out);
}

static void weigh_whole_rows(gr_weighted_rows rows, size_t count, uint8_t *out)
{
    gr_weigh_whole_rows_loop(rows, count, out);
}

void gr_portable_float_sums(gr_kernel_table *table)
{
    table->weigh_rows = weigh_rows;
    table->weigh_columns = weigh_columns;
    table->interpolate_floats = interpolate_floats;
    table->widen_levels = widen_levels;
    table->round_to_levels = round_to_levels;
    table->weigh_whole_rows = weigh_whole_rows;
}
