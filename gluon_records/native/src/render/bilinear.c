#include "bilinear.h"

#include "../kernels/kernels.h"
#include "columns.h"

#define ROWS_AHEAD 3

static int16_t weight_of(float share)
{
    return (int16_t)gr_rounded(share * GR_WEIGHT_ONE);
}

/* A position in the window: a pixel, and the share of the next. */
typedef struct {
    int64_t below;
    float beyond;
} position;

GR_INLINE position between_centres(const gr_axis *a, double scale, int64_t i)
{
    const float centre = gr_centre_as_opencv(a, scale, i);
    const int64_t below = gr_floor(centre);
    return (position){below, centre - (float)below};
}

/* For the area filter: the pixel in which a result starts, and how much of it lies past that. */
GR_INLINE position by_overlap(const gr_axis *a, double scale, int64_t i)
{
    const int64_t at = gr_scaled_position(a, i), below = gr_floor((double)at * scale);
    const double edge = (double)(below + 1) * ((double)a->scaled_size / a->extent);
    const float past = (float)((double)(at + 1) - edge);
    return (position){below, past > 0 ? past - (float)gr_floor(past) : 0};
}

/* Its positions count from the window's start. */
GR_INLINE gr_tap tap_of(const gr_axis *a, double scale, int64_t i)
{
    const bool is_area = a->filter == GR_AREA;
    const position p = is_area ? by_overlap(a, scale, i) : between_centres(a, scale, i);
    const int16_t weights[2] = {weight_of(1.f - p.beyond), weight_of(p.beyond)};
    const int64_t last = a->window_size - 1, first = gr_clamped(p.below, last);
    const int64_t second = weights[1] || is_area ? gr_clamped(p.below + 1, last) : first;
    const gr_tap t = {(int32_t)first, (int32_t)second, {weights[0], weights[1]}};
    const gr_tap mirrored = {(int32_t)last - t.second, (int32_t)last - t.first,
                             {weights[1], weights[0]}};
    return a->source_flip ? mirrored : t;
}

void gr_bilinear_reach(const gr_axis *a, int64_t i, int64_t reach[2])
{
    const gr_tap t = tap_of(a, gr_scale_of(a), i);
    reach[0] = a->window_start + t.first;
    reach[1] = a->window_start + t.second;
}

/* Fills `count` taps, whose positions count from `lowest`. */
static void fill_taps(gr_axis a, int64_t lowest, size_t count, gr_tap *taps)
{
    const double scale = gr_scale_of(&a);
    memset(taps, 0, count * sizeof *taps);
    for (int64_t i = 0; i < a.keep_size; i++) {
        gr_tap t = tap_of(&a, scale, i);
        t.first += (int32_t)(a.window_start - lowest);
        t.second += (int32_t)(a.window_start - lowest);
        taps[i] = t;
    }
}

/* Enough for any half block. Its centres are float32, each within `window_size` / 2^24 of exact. */
static size_t windows_for(const gr_axis *a, int64_t span)
{
    const double centres = (GR_BLOCK / 2 - 1) * gr_scale_of(a) + (double)a->window_size / (1 << 22);
    const int64_t reach = (int64_t)centres + 2;
    return (size_t)(reach < span ? reach : span - 1) / GR_BLOCK + 1;
}

static void read_soon(const gr_pixels *source, gr_span across, int32_t y)
{
    const uint8_t *row = gr_pixel_at(source, across.lowest, source->box.y + y);
    const size_t runs = source->plane_pitch ? gr_channels_of(source->format) : 1;
    for (size_t run = 0; run < runs; run++)
        gr_read_soon(row + run * source->plane_pitch, (size_t)across.size * gr_pixel_size(source));
}

bool gr_resample_bilinear(const gr_pixels *source, const gr_axis *x_axis, const gr_axis *y_axis,
                          gr_sink *sink, gr_scratch *scratch)
{
    const size_t channels = gr_channels_of(source->format);
    const size_t width = (size_t)x_axis->keep_size, height = (size_t)y_axis->keep_size;
    const gr_span across = gr_span_of(x_axis, gr_bilinear_reach);
    gr_columns columns = {.count = gr_round_up(width, GR_BLOCK),
                          .windows = windows_for(x_axis, across.size)};
    const size_t values = columns.count * channels;
    const size_t pitch = gr_round_up((size_t)across.size + columns.windows * GR_BLOCK, 32);
    const size_t sizes[] = {columns.count * sizeof(gr_tap), height * sizeof(gr_tap),
                            gr_columns_size(&columns), pitch * channels,
                            2 * values * sizeof(int16_t), values};
    void *parts[6];
    if (!gr_reserve_parts(scratch, 6, sizes, parts))
        return false;
    gr_tap *x_taps = parts[0], *y_taps = parts[1];
    uint8_t *planes = parts[3], *levels = parts[5];
    int16_t *blended = parts[4];
    fill_taps(*x_axis, across.lowest, columns.count, x_taps);
    fill_taps(*y_axis, source->box.y, height, y_taps);
    columns.taps = x_taps;
    gr_arrange_columns(&columns, parts[2]);

    /* A tap's rows are neighbours, so one slot for even and one for odd rows holds both. */
    int32_t held[2] = {-1, -1};
    for (size_t y = 0; y < height; y++) {
        const int32_t rows[2] = {y_taps[y].first, y_taps[y].second};
        if (y + ROWS_AHEAD < height) {
            const gr_tap *soon = y_taps + y + ROWS_AHEAD;
            if (soon->first != soon[-1].first && soon->first != soon[-1].second)
                read_soon(source, across, soon->first);
            if (soon->second != soon[-1].second)
                read_soon(source, across, soon->second);
        }
        for (int i = 0; i < 2; i++)
            if (held[rows[i] & 1] != rows[i]) {
                held[rows[i] & 1] = rows[i];
                const uint8_t *row = gr_pixel_at(source, across.lowest, source->box.y + rows[i]);
                int16_t *slot = blended + (size_t)(rows[i] & 1) * values;
                if (source->plane_pitch) {
                    gr_kernels->blend_columns(row, source->plane_pitch, channels, &columns, slot);
                    continue;
                }
                gr_kernels->split_row(row, (size_t)across.size, false, source->format, pitch,
                                      planes);
                gr_kernels->blend_columns(planes, pitch, channels, &columns, slot);
            }
        gr_kernels->blend_rows(blended + (size_t)(rows[0] & 1) * values,
                               blended + (size_t)(rows[1] & 1) * values, y_taps[y].weights, values,
                               levels);
        gr_put_rows(sink, levels, columns.count, 1);
    }
    return true;
}
