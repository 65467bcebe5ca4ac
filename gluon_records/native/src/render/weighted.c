#include "antialias.h"

#include <math.h>

#include "../kernels/kernels.h"

typedef struct {
    gr_axis axis;
    double scale, radius;
    int64_t taps;
} triangle;

static triangle triangle_on(const gr_axis *a)
{
    const double scale = a->extent / (double)a->scaled_size, radius = fmax(scale, 1.0);
    const int64_t taps = (int64_t)ceil(2 * radius);
    return (triangle){*a, scale, radius, taps < a->window_size ? taps : a->window_size};
}

GR_INLINE double centre_of(const triangle *t, int64_t i)
{
    return ((double)gr_scaled_position(&t->axis, i) + 0.5) * t->scale - 0.5 + t->axis.origin;
}

/* In the window, counted from the side of any source flip. */
GR_INLINE int64_t first_of(const triangle *t, double centre)
{
    const int64_t first = gr_floor(centre - t->radius) + 1, latest = t->axis.window_size - t->taps;
    return first < 0 ? 0 : first > latest ? latest : first;
}

void gr_antialiased_reach(const gr_axis *a, int64_t i, int64_t reach[2])
{
    const triangle t = triangle_on(a);
    const int64_t first = first_of(&t, centre_of(&t, i));
    reach[0] = a->window_start + (a->source_flip ? a->window_size - t.taps - first : first);
    reach[1] = reach[0] + t.taps - 1;
}

static size_t filter_size(const triangle *t)
{
    return (size_t)t->axis.keep_size * (sizeof(int32_t) + (size_t)t->taps * sizeof(float));
}

/* Its positions count from `lowest`. */
static gr_float_filter filter_of(triangle t, int64_t lowest, int32_t *memory)
{
    const gr_axis *a = &t.axis;
    const gr_float_filter f = {memory, (float *)(memory + a->keep_size), a->keep_size, t.taps,
                               a->source_flip ? -1 : 1};
    for (int64_t i = 0; i < f.count; i++) {
        const double centre = centre_of(&t, i);
        const int64_t first = first_of(&t, centre);
        float *weights = f.weights + i * f.taps, total = 0;
        for (int64_t n = 0; n < f.taps; n++) {
            const float weight = (float)(1 - fabs((double)(first + n) - centre) / t.radius);
            total += weights[n] = (weight + fabsf(weight)) / 2; /* at least 0, with no branch */
        }
        for (int64_t n = 0; n < f.taps; n++)
            weights[n] /= total;
        f.firsts[i] = (int32_t)(a->window_start - lowest +
                                (a->source_flip ? a->window_size - 1 - first : first));
    }
    return f;
}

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

bool gr_resample_antialiased(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                             const gr_output *output, uint8_t *out, gr_scratch *scratch)
{
    const triangle triangles[2] = {triangle_on(x), triangle_on(y)};
    const gr_span columns = gr_span_of(x, gr_antialiased_reach);
    const size_t width = (size_t)x->size, channels = (size_t)output->channels;
    const size_t sizes[] = {filter_size(triangles), filter_size(triangles + 1),
                            (size_t)(columns.size + 3) * GR_COLUMN_SUMS * sizeof(float),
                            2 * width * channels};
    void *parts[4];
    if (!gr_reserve_parts(scratch, 4, sizes, parts))
        return false;
    const gr_float_filter across = filter_of(triangles[0], columns.lowest, parts[0]);
    const gr_float_filter down = filter_of(triangles[1], source->box.y, parts[1]);
    const uint8_t *corner = gr_pixel_at(source, columns.lowest, source->box.y);
    uint8_t *levels = parts[3], *const kept[2] = {levels + x->margin, levels + width + x->margin};
    for (ptrdiff_t row = 0; row < down.count; row += 2) {
        const ptrdiff_t rows[2] = {row, row + 1 < down.count ? row + 1 : row};
        sum_down(corner, source->stride, source->format, columns.size, &down, rows, parts[2]);
        gr_kernels->sum_across(parts[2], &across, channels, 2 * width, kept);
        gr_store_rows(levels, 2 * width, width, (size_t)y->size, (size_t)(y->margin + row),
                      (size_t)(rows[1] - row + 1), output, out);
    }
    return true;
}
