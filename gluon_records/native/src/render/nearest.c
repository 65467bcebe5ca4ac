#include "nearest.h"

#include "../kernels/kernels.h"

/* A walk along the scaled image. */
typedef struct {
    const gr_axis *axis;
    double step, centre;
    int64_t position;
} cursor;

static cursor cursor_on(const gr_axis *a)
{
    const double step = a->extent / (double)a->scaled_size;
    return (cursor){a, step, step / 2, 0};
}

/* The source of a position in the scaled image. The cursor never moves backwards. */
static int64_t source_at(cursor *c, int64_t position)
{
    const gr_axis *a = c->axis;
    int64_t nearest;
    if (a->filter == GR_PILLOW_NEAREST) { /* its sum's rounding decides between two pixels */
        for (; c->position < position; c->position++)
            c->centre += c->step;
        nearest = (int64_t)c->centre;
    } else if (a->filter == GR_CENTRED_NEAREST)
        nearest = (2 * position + 1) * a->window_size / (2 * a->scaled_size);
    else
        nearest = (int64_t)((double)position * gr_scale_of(a));
    const int64_t last = a->window_size - 1, inside = gr_clamped(nearest, last);
    return a->window_start + (a->source_flip ? last - inside : inside);
}

void gr_nearest_reach(const gr_axis *a, int64_t i, int64_t reach[2])
{
    cursor c = cursor_on(a);
    reach[0] = reach[1] = source_at(&c, gr_scaled_position(a, i));
}

/* The source of each kept pixel, counted from `lowest`. */
static void list_sources(const gr_axis *a, int64_t lowest, int32_t *sources)
{
    cursor c = cursor_on(a);
    for (int64_t n = 0; n < a->keep_size; n++) {
        const int64_t i = a->flip ? a->keep_size - 1 - n : n;
        sources[i] = (int32_t)(source_at(&c, a->keep_start + n) - lowest);
    }
}

static void pick(const uint8_t *restrict row, const int32_t *restrict offsets, size_t count,
                 uint8_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = row[offsets[i]];
}

bool gr_resample_nearest(const gr_pixels *source, const gr_axis *x, const gr_axis *y, gr_sink *sink,
                         gr_scratch *scratch)
{
    const size_t width = (size_t)x->keep_size, height = (size_t)y->keep_size;
    const size_t channels = gr_channels_of(source->format);
    const size_t sizes[] = {width * sizeof(int32_t), height * sizeof(int32_t), width * channels};
    void *parts[3];
    if (!gr_reserve_parts(scratch, 3, sizes, parts))
        return false;
    int32_t *offsets = parts[0], *rows = parts[1];
    uint8_t *levels = parts[2];
    list_sources(x, source->box.x, offsets);
    list_sources(y, 0, rows);
    for (size_t i = 0; i < width; i++)
        offsets[i] *= (int32_t)gr_pixel_size(source);
    const size_t channel_step = source->plane_pitch ? source->plane_pitch : 1;
    for (size_t i = 0; i < height; i++) {
        const bool repeats_row = i > 0 && rows[i] == rows[i - 1];
        const uint8_t *row = gr_pixel_at(source, source->box.x, rows[i]);
        for (size_t c = 0; c < channels && !repeats_row; c++)
            pick(row + c * channel_step, offsets, width, levels + c * width);
        gr_put_rows(sink, levels, width, 1);
    }
    return true;
}
