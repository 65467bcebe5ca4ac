#include "float_warp.h"

#include <math.h>

#include "../kernels/kernels.h"
#include "float_geometry.h"
#include "warp_map.h"

/* How a warp finds the sources of its pixels. */
typedef struct {
    const gr_operation *op;
    int64_t size[2], map[2][3];
    float fill[3];
    /* OpenCV rounds each term of a position to one over this. */
    double unit;
    /* This is added to a position, of whose fraction only `kept_bits` then count. */
    int64_t rounding;
    uint32_t kept_bits;
    /* A pixel is the fill unless lowest <= position < size + beyond. */
    int64_t lowest, beyond;
} warp;

static warp warp_of(const gr_operation *op, bool in_32nds, const gr_floats *image)
{
    warp w = {op, {(int64_t)image->width, (int64_t)image->height}, .kept_bits = UINT32_MAX};
    for (int c = 0; c < 3; c++)
        w.fill[c] = (float)op->values[6 + c];
    if (op->kind == GR_WARP) { /* which fades into the border, and so needs no exact edge */
        w.unit = in_32nds ? GR_PHASES : (double)GR_ONE;
        w.rounding = in_32nds ? GR_ONE / 64 : 0;
        w.kept_bits = in_32nds ? (uint32_t)-(GR_ONE / 32) : UINT32_MAX;
        w.lowest = -3 * GR_ONE / 2;
        w.beyond = GR_ONE / 2;
    } else if (op->kind == GR_AFFINE_BILINEAR) {
        w.rounding = GR_ONE / GR_PHASES / 2 - GR_ONE / 2;
        w.kept_bits = (uint32_t)-(GR_ONE / GR_PHASES);
    }
    return w;
}

static int64_t as_opencv_rounds(const warp *w, double term)
{
    return (int64_t)nearbyint(term * w->unit) * (GR_ONE / (int64_t)w->unit);
}

/* The position on an axis of a row's first pixel. OpenCV counts from the middle of a pixel. */
static int64_t row_start(const warp *w, int axis, int64_t y)
{
    if (w->op->kind != GR_WARP)
        return w->map[axis][0] + y * w->map[axis][2];
    const double *turn = w->op->values + 2 * axis;
    const double centre[2] = {(double)(w->size[0] - 1) / 2, (double)(w->size[1] - 1) / 2};
    const double turned = turn[0] * centre[0] + turn[1] * centre[1];
    const double corner = centre[axis] - turned + w->op->values[4 + axis];
    return as_opencv_rounds(w, turn[1] * (double)y + corner);
}

/* How far on an axis column `x` is from the row's first pixel. */
static int64_t column_offset(const warp *w, int axis, int64_t x)
{
    if (w->op->kind != GR_WARP)
        return x * w->map[axis][1];
    return as_opencv_rounds(w, w->op->values[2 * axis] * (double)x);
}

static void repeat(const float *pixel, size_t channels, size_t count, float *out)
{
    for (size_t i = 0; i < count; i++)
        for (size_t c = 0; c < channels; c++)
            out[i * channels + c] = pixel[c];
}

/* Interleaves the image, with a border of `fill`, or if that is NULL of the nearest pixel. Returns
 * a walk that has yet to be given its positions. */
static gr_float_walk copy_with_border(const gr_floats *image, const float *fill, float *copy)
{
    const size_t width = image->width, channels = (size_t)image->channels;
    const size_t border = GR_BORDER * channels;
    const int64_t height = (int64_t)image->height, rows = height + 2 * GR_BORDER;
    const int64_t stride = (int64_t)(width * channels + 2 * border);
    float *origin = copy + GR_BORDER * stride + border;
    for (int64_t y = -GR_BORDER; y < height + GR_BORDER; y++) {
        const int64_t nearest = gr_clamped(y, height - 1);
        float *row = origin + y * stride, *end = row + width * channels;
        if (fill && y != nearest)
            repeat(fill, channels, width, row);
        else
            gr_kernels->store_values(gr_float_row(image, 0, nearest), image->area, width,
                                     (gr_value_format){.channels = channels}, row);
        repeat(fill ? fill : row, channels, GR_BORDER, row - border);
        repeat(fill ? fill : end - channels, channels, GR_BORDER, end);
    }
    gr_fill_floats(0, GR_FLOAT_SLACK, copy + rows * stride);
    return (gr_float_walk){.origin = origin, .stride = stride, .rows = rows, .channels = channels};
}

static void take_nearest(gr_float_walk walk, size_t count, size_t pitch, float *restrict out)
{
    for (size_t i = 0; i < count; i++) {
        const float *pixel = gr_float_walk_pixel(&walk, i);
        out[i] = pixel[0];
        if (walk.channels == 3) {
            out[pitch + i] = pixel[1];
            out[2 * pitch + i] = pixel[2];
        }
    }
}

static void warp_row(const warp *w, gr_float_walk walk, int64_t y, const gr_floats *image)
{
    int64_t at[2], inside[2] = {0, w->size[0]};
    for (int axis = 0; axis < 2; axis++) {
        at[axis] = row_start(w, axis, y);
        const int64_t extent = w->size[axis] * GR_ONE + w->beyond - w->lowest;
        gr_keep_inside(at[axis] - w->lowest, w->map[axis][1], extent, inside);
    }
    const size_t end = (size_t)inside[1], start = inside[0] < inside[1] ? (size_t)inside[0] : end;
    for (int c = 0; c < image->channels; c++) {
        gr_fill_floats(w->fill[c], start, gr_float_row(image, c, y));
        gr_fill_floats(w->fill[c], image->width - end, gr_float_row(image, c, y) + end);
    }
    walk.x = at[0] + w->rounding;
    walk.y = at[1] + w->rounding;
    walk.offsets_x += start;
    walk.offsets_y += start;
    float *out = gr_float_row(image, 0, y) + start;
    if (w->op->kind == GR_AFFINE_NEAREST)
        take_nearest(walk, end - start, image->area, out);
    else
        gr_kernels->interpolate_floats(walk, end - start, image->area, out);
}

static bool moves_nothing(const double *v)
{
    return v[0] == 1 && v[1] == 0 && v[2] == 0 && v[3] == 1 && v[4] == 0 && v[5] == 0;
}

bool gr_warp_floats(const gr_operation *op, bool in_32nds, const gr_floats *image, float *spare,
                    gr_scratch *scratch)
{
    if (moves_nothing(op->values))
        return true;
    warp w = warp_of(op, in_32nds, image);
    if (!gr_map_of(op, w.size, w.map)) {
        for (int c = 0; c < image->channels; c++)
            gr_fill_floats(w.fill[c], image->area, gr_float_row(image, c, 0));
        return true;
    }
    if (!gr_reserve(scratch, 2 * image->width * sizeof(int64_t)))
        return false;
    int64_t *const offsets[2] = {(int64_t *)scratch->data, (int64_t *)scratch->data + image->width};
    for (int axis = 0; axis < 2; axis++)
        for (int64_t x = 0; x < w.size[0]; x++)
            offsets[axis][x] = column_offset(&w, axis, x);
    gr_float_walk walk = copy_with_border(image, op->kind == GR_WARP ? w.fill : NULL, spare);
    walk.offsets_x = offsets[0];
    walk.offsets_y = offsets[1];
    walk.kept_bits = w.kept_bits;
    for (int64_t y = 0; y < w.size[1]; y++)
        warp_row(&w, walk, y, image);
    return true;
}
