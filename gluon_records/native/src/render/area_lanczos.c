#include "area_lanczos.h"

#include <float.h>
#include <math.h>

#include "../kernels/kernels.h"
#include "opencv_filters.h"

/* The area filter passes over a pixel of which a result covers no more than this. */
#define SLIVER 1e-3

/* ---- The weights. Positions are in the window, counted from the side of any source flip. ---- */

static int64_t taps_of(const gr_axis *a)
{
    const int64_t taps = a->filter == GR_AREA ? (int64_t)ceil(gr_scale_of(a)) + 1 : GR_LANCZOS_TAPS;
    return taps < a->window_size ? taps : a->window_size;
}

/* The position of the first of the `taps` of the kept pixel number `i`. */
static int64_t first_of(const gr_axis *a, double scale, int64_t taps, int64_t i)
{
    const int64_t first = a->filter == GR_AREA
                              ? (int64_t)((double)gr_scaled_position(a, i) * scale)
                              : gr_floor(gr_centre_as_opencv(a, scale, i)) - 3;
    return gr_clamped(first, a->window_size - taps);
}

void gr_area_or_lanczos_reach(const gr_axis *a, int64_t i, int64_t reach[2])
{
    const int64_t taps = taps_of(a), first = first_of(a, gr_scale_of(a), taps, i);
    reach[0] = a->window_start + (a->source_flip ? a->window_size - taps - first : first);
    reach[1] = reach[0] + taps - 1;
}

/* Each pixel counts by how much of it lies between `start` and `start + scale`. In whole `blocks`
 * it counts as one, and the sum is divided later. */
static void weigh_area(const gr_axis *a, double start, double scale, bool blocks, int64_t first,
                       int64_t taps, float *weights)
{
    const double end = start + scale, rest = (double)a->window_size - start;
    const double length = scale < rest ? scale : rest;
    for (int64_t n = 0; n < taps; n++) {
        const double left = (double)(first + n), right = left + 1;
        const double covered = (right < end ? right : end) - (left > start ? left : start);
        weights[n] = covered <= SLIVER ? 0 : blocks ? 1 : (float)(covered / length);
    }
}

/* In 2048ths. The edge is repeated, so a tap outside the window adds to the nearest one inside. */
static void weigh_lanczos(float centre, int64_t first, int64_t taps, float *weights)
{
    const int64_t below = gr_floor(centre);
    float shares[GR_LANCZOS_TAPS];
    gr_lanczos_weights(centre - (float)below, shares);
    memset(weights, 0, (size_t)taps * sizeof *weights);
    for (int t = 0; t < GR_LANCZOS_TAPS; t++)
        weights[gr_clamped(below - 3 + t - first, taps - 1)] +=
            (float)gr_rounded(shares[t] * GR_WEIGHT_ONE);
}

static size_t filter_size(const gr_axis *a)
{
    return (size_t)a->keep_size * (sizeof(int32_t) + (size_t)taps_of(a) * sizeof(float));
}

/* Its positions count from `lowest`. */
static gr_float_filter filter_of(const gr_axis *a, bool blocks, int64_t lowest, int32_t *memory)
{
    const double scale = gr_scale_of(a);
    const gr_float_filter f = {memory, (float *)(memory + a->keep_size), a->keep_size, taps_of(a),
                               a->source_flip ? -1 : 1};
    for (int64_t i = 0; i < f.count; i++) {
        const int64_t first = first_of(a, scale, f.taps, i);
        const double start = (double)gr_scaled_position(a, i) * scale;
        float *weights = f.weights + i * f.taps;
        if (a->filter == GR_AREA)
            weigh_area(a, start, scale, blocks, first, f.taps, weights);
        else
            weigh_lanczos(gr_centre_as_opencv(a, scale, i), first, f.taps, weights);
        f.firsts[i] = (int32_t)(a->window_start - lowest +
                                (a->source_flip ? a->window_size - 1 - first : first));
    }
    return f;
}

static bool is_whole(double scale)
{
    return fabs(scale - floor(scale + 0.5)) < DBL_EPSILON;
}

/* Turns the sum of a block into its mean. OpenCV rounds ties up only in blocks of 2 x 2. */
static float mean_factor(double width, double height)
{
    const float factor = 1 / (float)(width * height);
    return width == 2 && height == 2 ? factor * (1 + 0x1p-12f) : factor;
}

/* ---- The sums ---- */

/* The last few source rows, summed across. Row r has the slot r % `slots`. */
typedef struct {
    const gr_pixels *source;
    gr_span columns;
    gr_float_filter across;
    size_t slots, slot_size;
    int64_t *held;
    float *widened, *sums;
} narrowed_rows;

/* One plane for each channel, back to back. `row` counts from the top of the source's box. */
static const float *narrowed_row(const narrowed_rows *n, int64_t row)
{
    const gr_pixels *source = n->source;
    const size_t slot = (size_t)row % n->slots;
    float *sums = n->sums + slot * n->slot_size;
    if (n->held[slot] != row) {
        n->held[slot] = row;
        gr_kernels->widen_levels(gr_pixel_at(source, n->columns.lowest, source->box.y + row),
                                 (size_t)n->columns.size * source->format + GR_FLOAT_SLACK,
                                 n->widened);
        gr_kernels->weigh_columns(n->widened, source->format, &n->across, (size_t)n->across.count,
                                  sums);
    }
    return sums;
}

bool gr_resample_area_or_lanczos(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                                 gr_sink *sink, gr_scratch *scratch)
{
    const size_t channels = gr_channels_of(source->format), taps = (size_t)taps_of(y);
    const size_t width = (size_t)x->keep_size, count = width * channels;
    const gr_span columns = gr_span_of(x, gr_area_or_lanczos_reach);
    const size_t widened = (size_t)columns.size * source->format + GR_FLOAT_SLACK;
    const size_t sizes[] = {filter_size(x), filter_size(y), taps * sizeof(int64_t),
                            widened * sizeof(float), taps * count * sizeof(float),
                            taps * sizeof(float *), count * sizeof(float), count};
    void *parts[8];
    if (!gr_reserve_parts(scratch, 8, sizes, parts))
        return false;
    const double scales[2] = {gr_scale_of(x), gr_scale_of(y)};
    const bool blocks = is_whole(scales[0]) && is_whole(scales[1]);
    const float factor = blocks ? mean_factor(scales[0], scales[1]) : 1;
    const gr_float_filter across = filter_of(x, blocks, columns.lowest, parts[0]);
    const gr_float_filter down = filter_of(y, blocks, source->box.y, parts[1]);
    int64_t *held = memset(parts[2], 0xFF, sizes[2]);
    const narrowed_rows narrowed = {source, columns, across, taps, count, held, parts[3], parts[4]};
    const float **rows = parts[5];
    uint8_t *levels = parts[7];
    for (ptrdiff_t row = 0; row < down.count; row++) {
        for (ptrdiff_t t = 0; t < down.taps; t++)
            rows[t] = narrowed_row(&narrowed, down.firsts[row] + t * down.step);
        const gr_weighted_rows weighted = {rows, NULL, down.weights + row * down.taps, taps};
        if (x->filter == GR_AREA) {
            gr_kernels->weigh_rows(weighted, count, parts[6]);
            gr_kernels->round_to_levels(parts[6], count, factor, levels);
        } else
            gr_kernels->weigh_whole_rows(weighted, count, levels);
        gr_put_rows(sink, levels, width, 1);
    }
    return true;
}
