#include "opencv_filters.h"

#include <math.h>

#include "../kernels/kernels.h"
#include "float_filter.h"

#define PI 3.14159265358979323846
#define ROOT_HALF 0.70710678118654752440
/* The area filter passes over a pixel of which a result covers no more than this. */
#define SLIVER 1e-3

void gr_lanczos_weights(float fraction, float weights[GR_LANCZOS_TAPS])
{
    /* At each tap the filter's two sines are in proportion to one, which is five eighths of a turn
     * on from the tap before. These are the cosines of such steps. */
    static const double cosines[8] = {1, -ROOT_HALF, 0, ROOT_HALF, -1, ROOT_HALF, 0, -ROOT_HALF};
    const float from_first = fraction + 3;
    const double angle = -from_first * PI / 4, sine = sin(angle), cosine = cos(angle);
    float total = 0;
    for (int t = 0; t < GR_LANCZOS_TAPS; t++) {
        const float distance = from_first - (float)t;
        const double arc = distance * PI / 4;
        const double wave = sine * cosines[t] + cosine * cosines[(t + 6) % 8];
        total += weights[t] = fabsf(distance) < 1e-6f ? 1e30f : (float)(wave / (arc * arc));
    }
    const float share = 1 / total;
    for (int t = 0; t < GR_LANCZOS_TAPS; t++)
        weights[t] *= share;
}

/* The weights of one result. Positions are in the window, from the side of any source flip. */
typedef struct {
    int64_t window_size, taps, first;
    float *weights;
} result;

static void start_at(result *r, int64_t position)
{
    r->first = gr_clamped(position, r->window_size - r->taps);
}

/* The edge is repeated, so a tap outside the window adds to the nearest one inside. */
static void add(const result *r, int64_t position, float weight)
{
    r->weights[gr_clamped(position - r->first, r->taps - 1)] += weight;
}

static void weigh_nearest(result *r, double start)
{
    start_at(r, (int64_t)start);
    add(r, r->first, 1);
}

static void weigh_lanczos(result *r, float centre)
{
    const int64_t below = gr_floor(centre);
    float weights[GR_LANCZOS_TAPS];
    gr_lanczos_weights(centre - (float)below, weights);
    start_at(r, below - 3);
    for (int t = 0; t < GR_LANCZOS_TAPS; t++)
        add(r, below - 3 + t, weights[t]);
}

/* Each pixel counts by how much of it lies between `start` and `start + scale`. */
static void weigh_area(result *r, double start, double scale)
{
    const double end = fmin(start + scale, (double)r->window_size);
    start_at(r, (int64_t)start);
    for (int64_t at = r->first; at < r->first + r->taps; at++) {
        const double left = (double)at, right = left + 1;
        const double covered = (right < end ? right : end) - (left > start ? left : start);
        add(r, at, covered > SLIVER ? (float)(covered / (end - start)) : 0);
    }
}

/* If either axis is enlarged, the area filter blends the pixel in which a result starts with the
 * next, by how much of the result lies past the first. */
static void weigh_overlap(result *r, const gr_axis *a, int64_t position, double start)
{
    const int64_t below = (int64_t)start;
    const double edge = (double)(below + 1) * ((double)a->scaled_size / a->extent);
    const float past = (float)((double)(position + 1) - edge);
    const float share = past > 0 ? past - (float)gr_floor(past) : 0;
    start_at(r, below);
    add(r, below, 1 - share);
    add(r, below + 1, share);
}

static bool enlarges(const gr_plan *p)
{
    return p->scaled_size[0] > p->source_size[0] || p->scaled_size[1] > p->source_size[1];
}

int64_t gr_pass_filter_taps(const gr_plan *plan, int axis)
{
    const gr_axis a = gr_axis_of(plan, axis, 1);
    if (gr_has_float_filter(a.filter))
        return gr_float_filter_taps(&a);
    const int64_t for_area = enlarges(plan) ? 2 : (int64_t)ceil(gr_scale_of(&a)) + 1;
    const int64_t taps =
        a.filter == GR_NEAREST ? 1 : a.filter == GR_AREA ? for_area : GR_LANCZOS_TAPS;
    return taps < a.window_size ? taps : a.window_size;
}

bool gr_can_resample_floats(int64_t filter)
{
    return gr_has_float_filter(filter) || filter == GR_NEAREST || filter == GR_AREA ||
           filter == GR_LANCZOS;
}

size_t gr_pass_filter_size(const gr_plan *plan, int axis)
{
    const size_t taps = (size_t)gr_pass_filter_taps(plan, axis);
    return (size_t)plan->keep_size[axis] * (sizeof(int32_t) + taps * sizeof(float));
}

gr_float_filter gr_pass_filter_of(const gr_plan *plan, int axis, int32_t *memory)
{
    const gr_axis a = gr_axis_of(plan, axis, 1);
    if (gr_has_float_filter(a.filter))
        return gr_float_filter_of(&a, 0, memory);
    memset(memory, 0, gr_pass_filter_size(plan, axis));
    const gr_float_filter f = {memory, (float *)(memory + a.keep_size), a.keep_size,
                               gr_pass_filter_taps(plan, axis), a.source_flip ? -1 : 1};
    const double scale = gr_scale_of(&a);
    for (int64_t i = 0; i < f.count; i++) {
        result r = {a.window_size, f.taps, .weights = f.weights + i * f.taps};
        const int64_t position = gr_scaled_position(&a, i);
        const double start = (double)position * scale;
        if (a.filter == GR_NEAREST)
            weigh_nearest(&r, start);
        else if (a.filter == GR_LANCZOS)
            weigh_lanczos(&r, gr_centre_as_opencv(&a, scale, i));
        else if (enlarges(plan))
            weigh_overlap(&r, &a, position, start);
        else
            weigh_area(&r, start, scale);
        f.firsts[i] =
            (int32_t)(a.window_start + (a.source_flip ? a.window_size - 1 - r.first : r.first));
    }
    return f;
}

gr_span gr_rebase_filter(const gr_float_filter *f)
{
    const int64_t one = gr_taps_of(f, 0).lowest, other = gr_taps_of(f, f->count - 1).lowest;
    const gr_span span = {one < other ? one : other, llabs(other - one) + f->taps};
    for (ptrdiff_t i = 0; i < f->count; i++)
        f->firsts[i] -= (int32_t)span.lowest;
    return span;
}
