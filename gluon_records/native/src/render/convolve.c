#include "convolve.h"

#include <math.h>
#include <string.h>

#include "../kernels/kernels.h"

/* A walk along the scaled image. It gives sources as counted from the side of any source flip. */
typedef struct {
    const gr_axis *axis;
    double scale, support, centre;
    int64_t first, end;
} cursor;

static cursor cursor_on(const gr_axis *a)
{
    const double scale = a->extent / (double)a->scaled_size;
    const double support = fmax(scale, 1) * (a->filter == GR_PILLOW_BICUBIC ? 2 : 1);
    return (cursor){.axis = a, .scale = scale, .support = support};
}

static void move_to(cursor *c, int64_t position)
{
    const gr_axis *a = c->axis;
    c->centre = a->origin + ((double)position + 0.5) * c->scale;
    c->first = gr_clamped((int64_t)(c->centre - c->support + 0.5), a->window_size - 1);
    c->end = (int64_t)(c->centre + c->support + 0.5);
    c->end = c->end < a->window_size ? c->end : a->window_size;
}

static int64_t lowest_source(const cursor *c)
{
    const gr_axis *a = c->axis;
    return a->window_start + (a->source_flip ? a->window_size - c->end : c->first);
}

void gr_convolution_reach(const gr_axis *a, int64_t i, int64_t reach[2])
{
    cursor c = cursor_on(a);
    move_to(&c, gr_scaled_position(a, i));
    reach[0] = lowest_source(&c);
    reach[1] = reach[0] + c.end - c.first - 1;
}

static inline double weight_at(double distance, int64_t filter)
{
    if (filter == GR_PILLOW_BILINEAR)
        return distance < 1 ? 1 - distance : 0;
    return distance < 1   ? (1.5 * distance - 2.5) * distance * distance + 1
           : distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * -0.5
                          : 0;
}

/* Rounding the running sums makes the weights add up to one exactly, however many there are. */
static void fill_weights(const cursor *c, double *sums, int16_t *weights)
{
    const int64_t count = c->end - c->first;
    const double narrowing = 1 / fmax(c->scale, 1);
    double total = 0;
    for (int64_t t = 0; t < count; t++) {
        const double distance = fabs((double)(c->first + t) - c->centre + 0.5) * narrowing;
        sums[t] = total += weight_at(distance, c->axis->filter);
    }
    const double unit = (1 << GR_WEIGHT_BITS) / total;
    for (int64_t t = 0, before = 65536; t < count; t++) {
        const int64_t after = (int64_t)(sums[t] * unit + 65536.5); /* truncated while positive */
        weights[c->axis->source_flip ? count - 1 - t : t] = (int16_t)(after - before);
        before = after;
    }
}

typedef struct {
    gr_taps taps;
    int64_t lowest, span;
} filter;

static filter outline(const gr_axis *a)
{
    const gr_span span = gr_span_of(a, gr_convolution_reach);
    int64_t most = 1;
    cursor c = cursor_on(a);
    for (int64_t i = 0; i < a->keep_size; i++) {
        move_to(&c, a->keep_start + i);
        most = c.end - c.first > most ? c.end - c.first : most;
    }
    const gr_taps taps = {.count = ((size_t)a->keep_size + 7) / 8 * 8,
                          .each = (size_t)(most + 1) & ~1u};
    return (filter){taps, span.lowest, span.size};
}

static size_t size_of(const filter *f)
{
    return f->taps.count * (sizeof(int32_t) + f->taps.each * sizeof(int16_t));
}

static void fill_filter(const gr_axis *a, filter *f, uint8_t *memory, double *sums)
{
    memset(memory, 0, size_of(f));
    int32_t *firsts = f->taps.firsts = (int32_t *)memory;
    int16_t *weights = f->taps.weights = (int16_t *)(firsts + f->taps.count);
    const int64_t each = (int64_t)f->taps.each, latest = f->span > each ? f->span - each : 0;
    cursor c = cursor_on(a);
    for (int64_t n = 0; n < a->keep_size; n++) {
        move_to(&c, a->keep_start + n);
        const int64_t i = a->flip ? a->keep_size - 1 - n : n, first = lowest_source(&c) - f->lowest;
        firsts[i] = (int32_t)(first < latest ? first : latest);
        fill_weights(&c, sums, weights + i * each + first - firsts[i]);
    }
}

typedef struct {
    filter across, down;
    const uint8_t *corner;
    gr_format format;
    size_t source_stride, channels, width, height;
    uint8_t *between, *levels; /* after the first axis, and after both */
    gr_sink *sink;
} convolution;

static void sum_rows(const filter *down, size_t row, const uint8_t *rows, size_t stride,
                     size_t width, uint8_t *out)
{
    const size_t each = down->taps.each, span = (size_t)down->span;
    gr_kernels->convolve_down(rows + (size_t)down->taps.firsts[row] * stride, stride,
                              down->taps.weights + row * each, each < span ? each : span, width,
                              out);
}

static void across_first(const convolution *c)
{
    const size_t pitch = c->across.taps.count, stride = c->channels * pitch;
    const size_t rows = (size_t)c->down.span;
    const bool is_direct = gr_takes_planes(c->sink);
    const size_t out_pitch = is_direct ? gr_sink_pitch(c->sink) : pitch;
    for (size_t row = 0, done = 0; row < c->height; row++) {
        /* Each is made just before its use, so that it is still in the cache. */
        for (; done < (size_t)c->down.taps.firsts[row] + c->down.taps.each && done < rows;
             done += 2) {
            const uint8_t *upper = c->corner + done * c->source_stride;
            gr_kernels->convolve_across(upper, done + 1 < rows ? upper + c->source_stride : upper,
                                        c->format, &c->across.taps, c->between + done * stride);
        }
        uint8_t *out = is_direct ? gr_sink_row(c->sink, row) : c->levels;
        for (size_t plane = 0; plane < c->channels; plane++)
            sum_rows(&c->down, row, c->between + plane * pitch, stride, c->width,
                     out + plane * out_pitch);
        if (!is_direct)
            gr_put_rows(c->sink, c->levels, pitch, 1);
    }
}

static void down_first(const convolution *c, size_t row_size)
{
    const size_t pitch = c->across.taps.count;
    for (size_t row = 0; row < c->height; row += 2) {
        const size_t count = row + 1 < c->height ? 2 : 1;
        for (size_t i = 0; i < count; i++)
            sum_rows(&c->down, row + i, c->corner, c->source_stride, row_size,
                     c->between + i * row_size);
        gr_kernels->convolve_across(c->between, c->between + (count - 1) * row_size, c->format,
                                    &c->across.taps, c->levels);
        for (size_t i = 0; i < count; i++)
            gr_put_rows(c->sink, c->levels + i * c->channels * pitch, pitch, 1);
    }
}

bool gr_resample_convolved(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                           gr_sink *sink, gr_scratch *scratch)
{
    convolution c = {
        .across = outline(x),
        .down = outline(y),
        .format = source->format,
        .source_stride = source->stride,
        .channels = gr_channels_of(source->format),
        .width = (size_t)x->keep_size,
        .height = (size_t)y->keep_size,
        .sink = sink,
    };
    /* Pillow's rule. The order shows, since levels are rounded and clipped in between. */
    const double fewer_rows = y->extent - (double)y->scaled_size;
    const bool goes_down = fewer_rows > 0 && fewer_rows > 2 * (x->extent - (double)x->scaled_size);
    const size_t row_size = (size_t)c.across.span * source->format;
    const size_t stride = c.channels * c.across.taps.count;
    const size_t between = goes_down ? 2 * row_size + GR_SLACK : (size_t)(c.down.span + 1) * stride;
    const size_t sums = (c.across.taps.each + c.down.taps.each) * sizeof(double);
    const size_t tables = sums + size_of(&c.across) + size_of(&c.down);
    if (!gr_reserve(scratch, tables + between + 2 * stride))
        return false;
    fill_filter(x, &c.across, scratch->data + sums, (double *)scratch->data);
    fill_filter(y, &c.down, scratch->data + sums + size_of(&c.across), (double *)scratch->data);
    c.corner = gr_pixel_at(source, c.across.lowest, c.down.lowest);
    c.between = scratch->data + tables;
    c.levels = c.between + between;
    goes_down ? down_first(&c, row_size) : across_first(&c);
    return true;
}
