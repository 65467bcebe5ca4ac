#include "antialias.h"

#include <math.h>
#include <string.h>

/* For each kept position: its first source position, and `reach` weights from there on. */
typedef struct {
    int32_t *firsts;
    float *weights;
    int64_t reach, step; /* backwards for a flipped source, so that sums round as in Python */
} filter;

static double radius_of(const gr_axis *a)
{
    return fmax(gr_window_of(a).extent / (double)a->scaled_size, 1.0);
}

static int64_t reach_of(const gr_axis *a)
{
    const int64_t reach = (int64_t)ceil(2 * radius_of(a)), size = gr_window_of(a).size;
    return reach < size ? reach : size;
}

/* Gives the span of source positions used. `firsts` count from its start. */
static void fill_filter(const gr_axis *a, filter *f, int64_t *start, int64_t *span)
{
    const gr_window window = gr_window_of(a);
    const double scale = window.extent / (double)a->scaled_size, radius = radius_of(a);
    const int64_t latest = window.size - f->reach;
    int64_t lowest = latest, highest = 0;
    for (int64_t i = 0; i < a->keep_size; i++) {
        const int64_t scaled = a->keep_start + (a->flip ? a->keep_size - 1 - i : i);
        const double centre = ((double)scaled + 0.5) * scale - 0.5 + window.origin;
        int64_t first = (int64_t)floor(centre - radius) + 1;
        first = first < 0 ? 0 : first > latest ? latest : first;
        float *weights = f->weights + i * f->reach, total = 0;
        for (int64_t t = 0; t < f->reach; t++)
            total += weights[t] = (float)fmax(0, 1 - fabs((double)(first + t) - centre) / radius);
        for (int64_t t = 0; t < f->reach; t++)
            weights[t] /= total;
        f->firsts[i] = (int32_t)(a->source_flip ? window.size - 1 - first : first);
        first = a->source_flip ? latest - first : first;
        lowest = first < lowest ? first : lowest;
        highest = first > highest ? first : highest;
    }
    for (int64_t i = 0; i < a->keep_size; i++)
        f->firsts[i] -= (int32_t)lowest;
    *start = window.start + lowest;
    *span = (highest > lowest ? highest - lowest : 0) + f->reach;
}

static void add_row(float *restrict sums, const uint8_t *restrict row, size_t count, float weight)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += row[i] * weight;
}

typedef float pixel __attribute__((vector_size(16), aligned(4)));

bool gr_render_antialiased(const uint8_t *data, size_t size, const gr_plan *plan, int channels,
                           uint8_t *planes, gr_workspace *workspace, char *message)
{
    const gr_axis *x = &plan->x, *y = &plan->y;
    const gr_format format = channels == 1 ? GR_GREY : GR_RGBX;
    filter across = {.reach = reach_of(x), .step = x->source_flip ? -1 : 1};
    filter down = {.reach = reach_of(y), .step = y->source_flip ? -1 : 1};
    const size_t words = (size_t)(x->keep_size * (across.reach + 1) +
                                  y->keep_size * (down.reach + 1) + (x->source_size + 4) * format);
    if (!gr_reserve(&workspace->rows, 4 * words))
        return gr_out_of_memory(message);
    across.firsts = (int32_t *)workspace->rows.data;
    down.firsts = across.firsts + x->keep_size;
    across.weights = (float *)(down.firsts + y->keep_size);
    down.weights = across.weights + x->keep_size * across.reach;
    float *sums = down.weights + y->keep_size * down.reach;

    gr_box box;
    gr_pixels pixels;
    fill_filter(x, &across, &box.x, &box.width);
    fill_filter(y, &down, &box.y, &box.height);
    if (!gr_jpeg_decode(data, size, box, (int)x->reduction, format, &workspace->decoder, &pixels,
                        message))
        return false;

    const size_t values = (size_t)box.width * format, area = (size_t)(x->size * y->size);
    for (int64_t row = 0; row < y->keep_size; row++) {
        memset(sums, 0, (values + 4) * sizeof *sums);
        for (int64_t t = 0; t < down.reach; t++)
            add_row(sums, pixels.first + (size_t)(down.firsts[row] + t * down.step) * pixels.stride,
                    values, down.weights[row * down.reach + t]);
        uint8_t *out = planes + (y->margin + row) * x->size + x->margin;
        for (int64_t i = 0; i < x->keep_size; i++) {
            const float *from = sums + (size_t)across.firsts[i] * format;
            pixel sum = {0};
            for (int64_t t = 0; t < across.reach; t++)
                sum += *(const pixel *)(from + t * across.step * format) *
                       across.weights[i * across.reach + t];
            for (int c = 0; c < channels; c++)
                out[c * area + i] = (uint8_t)(int)(sum[c] + 0.5f);
        }
    }
    return true;
}
