#include "float_filter.h"

#include <math.h>

#include "../kernels/kernels.h"

/* The slopes of the two cubics at a distance of one pixel. */
#define OPENCV_SLOPE -0.75
#define PILLOW_SLOPE -0.5

typedef struct {
    gr_axis axis;
    double scale, radius;
    int64_t taps;
} outline;

bool gr_has_float_filter(int64_t filter)
{
    const gr_filter_kind kind = gr_kind_of_filter(filter);
    return kind == GR_FILTER_BILINEAR || kind == GR_FILTER_WEIGHTED ||
           kind == GR_FILTER_CONVOLUTION;
}

static outline outline_of(const gr_axis *a)
{
    const bool widens = a->filter != GR_BILINEAR && a->filter != GR_CUBIC;
    const bool is_cubic = a->filter == GR_CUBIC || a->filter == GR_PILLOW_BICUBIC;
    const double scale = a->extent / (double)a->scaled_size;
    const double radius = (widens ? fmax(scale, 1.0) : 1) * (is_cubic ? 2 : 1);
    const int64_t taps = (int64_t)ceil(2 * radius);
    return (outline){*a, scale, radius, taps < a->window_size ? taps : a->window_size};
}

GR_INLINE double centre_of(const outline *o, int64_t i)
{
    return ((double)gr_scaled_position(&o->axis, i) + 0.5) * o->scale - 0.5 + o->axis.origin;
}

/* In the window, counted from the side of any source flip. */
GR_INLINE int64_t first_of(const outline *o, double centre)
{
    return gr_clamped(gr_floor(centre - o->radius) + 1, o->axis.window_size - o->taps);
}

void gr_float_filter_reach(const gr_axis *a, int64_t i, int64_t reach[2])
{
    const outline o = outline_of(a);
    const int64_t first = first_of(&o, centre_of(&o, i));
    reach[0] = a->window_start + (a->source_flip ? a->window_size - o.taps - first : first);
    reach[1] = reach[0] + o.taps - 1;
}

GR_INLINE double cubic(double distance, double slope)
{
    if (distance < 1)
        return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
    return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * slope : 0;
}

/* OpenCV repeats the edge, so a tap outside the window adds to the nearest one inside. */
GR_INLINE void weigh_as_opencv(const outline *o, double centre, int64_t first, float *weights)
{
    const int64_t below = gr_floor(centre);
    for (int64_t n = 0; n < o->taps; n++)
        weights[n] = 0;
    for (int64_t at = below - 1; at <= below + 2; at++)
        weights[gr_clamped(at - first, o->taps - 1)] +=
            (float)cubic(fabs((double)at - centre), OPENCV_SLOPE);
}

/* Pillow drops the taps outside the window, and scales the others up. */
GR_INLINE void weigh_as_pillow(const outline *o, double centre, int64_t first, float *weights)
{
    const bool is_cubic = o->axis.filter == GR_PILLOW_BICUBIC;
    float total = 0;
    for (int64_t n = 0; n < o->taps; n++) {
        const double share = fabs((double)(first + n) - centre) / o->radius;
        const float falling = (float)(1 - share);
        const float triangle = (falling + fabsf(falling)) / 2; /* at least 0, with no branch */
        total += weights[n] = is_cubic ? (float)cubic(2 * share, PILLOW_SLOPE) : triangle;
    }
    for (int64_t n = 0; n < o->taps; n++)
        weights[n] /= total;
}

int64_t gr_float_filter_taps(const gr_axis *a)
{
    return outline_of(a).taps;
}

size_t gr_float_filter_size(const gr_axis *a)
{
    return (size_t)a->keep_size * (sizeof(int32_t) + (size_t)outline_of(a).taps * sizeof(float));
}

gr_float_filter gr_float_filter_of(const gr_axis *axis, int64_t lowest, int32_t *memory)
{
    const outline o = outline_of(axis);
    const gr_axis *a = &o.axis;
    const gr_float_filter f = {memory, (float *)(memory + a->keep_size), a->keep_size, o.taps,
                               a->source_flip ? -1 : 1};
    for (int64_t i = 0; i < f.count; i++) {
        const double centre = centre_of(&o, i);
        const int64_t first = first_of(&o, centre);
        if (a->filter == GR_CUBIC)
            weigh_as_opencv(&o, centre, first, f.weights + i * f.taps);
        else
            weigh_as_pillow(&o, centre, first, f.weights + i * f.taps);
        f.firsts[i] = (int32_t)(a->window_start - lowest +
                                (a->source_flip ? a->window_size - 1 - first : first));
    }
    return f;
}
