#include "float_warp.h"

#include <math.h>

#include "../kernels/kernels.h"
#include "float_geometry.h"
#include "sampling.h"
#include "warp_map.h"

bool gr_warps(const gr_operation *op)
{
    const double *v = op->values;
    const bool is_upright = v[0] == 1 && v[1] == 0 && v[2] == 0 && v[3] == 1;
    const bool is_shifted = v[4] != 0 || v[5] != 0;
    return gr_kind_of_operation(op) == GR_OP_WARP && (!is_upright || is_shifted);
}

static void choose_rounding(gr_float_warp *w, bool in_32nds)
{
    if (w->op->kind == GR_WARP) { /* which fades into the border, and so needs no exact edge */
        w->unit = in_32nds ? GR_PHASES : (double)GR_ONE;
        w->rounding = in_32nds ? GR_ONE / 64 : 0;
        w->walk.kept_bits = in_32nds ? (uint32_t)-(GR_ONE / 32) : UINT32_MAX;
        w->lowest = -3 * GR_ONE / 2;
        w->beyond = GR_ONE / 2;
    } else if (w->op->kind != GR_AFFINE_NEAREST) {
        /* From the middle of a pixel to the first of the taps, and to the nearest phase. */
        const int taps = w->op->kind == GR_AFFINE_BICUBIC ? 4 : 2;
        w->rounding = GR_ONE / GR_PHASES / 2 - (taps - 1) * GR_ONE / 2;
        w->walk.kept_bits = (uint32_t)-(GR_ONE / GR_PHASES);
    }
}

static int64_t as_opencv_rounds(const gr_float_warp *w, double term)
{
    return (int64_t)nearbyint(term * w->unit) * (GR_ONE / (int64_t)w->unit);
}

/* The position on an axis of a row's first pixel. OpenCV counts from the middle of a pixel. */
static int64_t row_start(const gr_float_warp *w, int axis, int64_t y)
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
static int64_t column_offset(const gr_float_warp *w, int axis, int64_t x)
{
    if (w->op->kind != GR_WARP)
        return x * w->map[axis][1];
    return as_opencv_rounds(w, w->op->values[2 * axis] * (double)x);
}

bool gr_start_float_warp(gr_float_warp *w, const gr_operation *op, bool in_32nds,
                         const gr_floats *shape, float *room, gr_scratch *scratch)
{
    const int64_t width = (int64_t)shape->width, height = (int64_t)shape->height;
    const int64_t channels = shape->channels, stride = (width + 2 * GR_BORDER) * channels;
    if (!gr_reserve(scratch, 2 * shape->width * sizeof(int64_t)))
        return false;
    int64_t *const offsets[2] = {(int64_t *)scratch->data, (int64_t *)scratch->data + width};
    *w = (gr_float_warp){.op = op, .size = {width, height}};
    w->is_in_range = gr_map_of(op, w->size, w->map);
    w->origin = room + GR_BORDER * (stride + channels);
    w->walk = (gr_float_walk){
        .origin = w->origin,
        .stride = stride,
        .rows = height + 2 * GR_BORDER,
        .offsets_x = offsets[0],
        .offsets_y = offsets[1],
        .channels = (size_t)channels,
    };
    choose_rounding(w, in_32nds);
    for (int c = 0; c < 3; c++)
        w->fill[c] = (float)op->values[6 + c];
    for (int axis = 0; axis < 2 && w->is_in_range; axis++)
        for (int64_t x = 0; x < width; x++)
            offsets[axis][x] = column_offset(w, axis, x);
    gr_fill_floats(0, GR_FLOAT_SLACK, room + w->walk.rows * stride);
    return true;
}

/* OpenCV fades into a border of the fill. Pillow repeats the nearest pixel. */
static void set_border_pixel(const gr_float_warp *w, int64_t x, int64_t y)
{
    const int64_t channels = (int64_t)w->walk.channels;
    const float *nearest = gr_warp_source_row(w, gr_clamped(y, w->size[1] - 1)) +
                           gr_clamped(x, w->size[0] - 1) * channels;
    const float *pixel = w->op->kind == GR_WARP ? w->fill : nearest;
    for (int64_t c = 0; c < channels; c++)
        gr_warp_source_row(w, y)[x * channels + c] = pixel[c];
}

void gr_close_warp_source(const gr_float_warp *w)
{
    const int64_t width = w->size[0], height = w->size[1];
    for (int64_t i = 0; i < GR_BORDER; i++) {
        for (int64_t y = 0; y < height; y++) {
            set_border_pixel(w, -1 - i, y);
            set_border_pixel(w, width + i, y);
        }
        for (int64_t x = -GR_BORDER; x < width + GR_BORDER; x++) {
            set_border_pixel(w, x, -1 - i);
            set_border_pixel(w, x, height + i);
        }
    }
}

/* As Pillow's. Each sum has a fourth value of no meaning, so that it is a vector. */
static void interpolate_bicubic(gr_float_walk walk, size_t count, size_t pitch, float *restrict out)
{
    for (size_t i = 0; i < count; i++) {
        const int16_t *across = gr_cubic_weights(walk.x + walk.offsets_x[i]);
        const int16_t *down = gr_cubic_weights(walk.y + walk.offsets_y[i]);
        const float *row = gr_float_walk_pixel(&walk, i);
        float total[4] = {0};
        for (size_t r = 0; r < 4; r++, row += walk.stride) {
            float sum[4] = {0};
            for (size_t t = 0; t < 4; t++)
                for (size_t c = 0; c < 4; c++)
                    sum[c] += row[t * walk.channels + c] * across[t];
            for (size_t c = 0; c < 4; c++)
                total[c] += sum[c] * down[r];
        }
        for (size_t c = 0; c < walk.channels; c++)
            out[c * pitch + i] = total[c] * 0x1p-28f; /* both weights are in 16384ths */
    }
}

void gr_warp_float_row(const gr_float_warp *w, int64_t y, size_t pitch, float *out)
{
    int64_t at[2] = {0}, inside[2] = {0, w->is_in_range ? w->size[0] : 0};
    for (int axis = 0; axis < 2 && w->is_in_range; axis++) {
        at[axis] = row_start(w, axis, y);
        const int64_t extent = w->size[axis] * GR_ONE + w->beyond - w->lowest;
        gr_keep_inside(at[axis] - w->lowest, w->map[axis][1], extent, inside);
    }
    const size_t end = (size_t)inside[1], start = inside[0] < inside[1] ? (size_t)inside[0] : end;
    gr_float_walk walk = w->walk;
    for (size_t c = 0; c < walk.channels; c++) {
        gr_fill_floats(w->fill[c], start, out + c * pitch);
        gr_fill_floats(w->fill[c], (size_t)w->size[0] - end, out + c * pitch + end);
    }
    walk.x = at[0] + w->rounding;
    walk.y = at[1] + w->rounding;
    walk.offsets_x += start;
    walk.offsets_y += start;
    if (w->op->kind == GR_AFFINE_BICUBIC)
        interpolate_bicubic(walk, end - start, pitch, out + start);
    else
        gr_kernels->interpolate_floats(walk, end - start, pitch, out + start);
}
