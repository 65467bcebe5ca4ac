#include "warp.h"

#include "../kernels/kernels.h"
#include "warp_map.h"
#include "warp_upright.h"

static void repeat(const uint8_t *pixel, int64_t count, uint8_t *out)
{
    uint32_t value;
    memcpy(&value, pixel, 4);
    for (int64_t i = 0; i < count; i++)
        memcpy(out + 4 * i, &value, 4);
}

/* With a border of `fill`, or if that is NULL of the nearest pixel. */
static void copy_with_border(const gr_planes *image, const uint8_t *fill, uint8_t *origin,
                             int64_t stride)
{
    const int64_t width = (int64_t)image->width, height = (int64_t)image->height;
    for (int64_t y = -GR_BORDER; y < height + GR_BORDER; y++) {
        const int64_t from = y < 0 ? 0 : y < height ? y : height - 1;
        uint8_t *row = origin + y * stride;
        if (fill && from != y)
            repeat(fill, width, row);
        else
            gr_kernels->join_row(image->levels + from * width,
                                 image->channels == 3 ? image->area : 0, image->width, row);
        repeat(fill ? fill : row, GR_BORDER, row - 4 * GR_BORDER);
        repeat(fill ? fill : row + 4 * (width - 1), GR_BORDER, row + 4 * width);
    }
}

/* OpenCV 4 starts a row at the nearest 1024th, and takes each position to the nearest 32nd. */
static int64_t as_opencv_rounds(int64_t start)
{
    return ((start + GR_ONE / GR_PHASES / 2) & -(GR_ONE / GR_PHASES)) + GR_ONE / 64;
}

gr_box gr_warp_source(const gr_operation *op, const int64_t size[2], gr_box wanted)
{
    int64_t map[2][3], ends[2][2];
    if (!gr_map_of(op, size, map))
        return (gr_box){0, 0, 1, 1};
    for (int axis = 0; axis < 2; axis++) {
        const int64_t *m = map[axis], corner = m[0] + wanted.x * m[1] + wanted.y * m[2];
        const int64_t across = (wanted.width - 1) * m[1], down = (wanted.height - 1) * m[2];
        const int64_t lowest = corner + (across < 0 ? across : 0) + (down < 0 ? down : 0);
        const int64_t highest = lowest + llabs(across) + llabs(down);
        for (int end = 0; end < 2; end++) { /* no tap is further than 2 from its position */
            const int64_t at = end ? (highest >> 32) + 2 : (lowest >> 32) - 2;
            ends[axis][end] = at < 0 ? 0 : at < size[axis] ? at : size[axis] - 1;
        }
    }
    return (gr_box){ends[0][0], ends[1][0], ends[0][1] - ends[0][0] + 1,
                    ends[1][1] - ends[1][0] + 1};
}

bool gr_warp_part(const gr_operation *op, const int64_t size[2], gr_box held, gr_box wanted,
                  gr_planes *image, gr_scratch *scratch)
{
    if (gr_is_upright_warp(op))
        return gr_warp_upright_in_place(op, size, held, wanted, image, scratch);
    const size_t width = (size_t)wanted.width, height = (size_t)wanted.height;
    const int64_t stride = 4 * (held.width + 2 * GR_BORDER);
    const size_t sizes[] = {(size_t)(stride * (held.height + 2 * GR_BORDER)) + GR_SLACK,
                            4 * (width + 8), 3 * width};
    void *parts[3];
    if (!gr_reserve_parts(scratch, 3, sizes, parts))
        return false;
    uint8_t *origin = (uint8_t *)parts[0] + GR_BORDER * (stride + 4), *row = parts[1];
    uint8_t fill[4] = {0};
    for (int c = 0; c < 3; c++)
        fill[c] = gr_warp_fill(op, c);
    /* OpenCV fades into the fill. Pillow has a sharp edge. */
    const bool fades = op->kind == GR_WARP;
    const int64_t margin = fades ? GR_ONE / 2 : 0;
    copy_with_border(image, fades ? fill : NULL, origin, stride);
    *image = (gr_planes){image->levels, width, height, width * height, image->channels};
    int64_t map[2][3] = {{0}};
    const bool in_range = gr_map_of(op, size, map);

    for (int64_t y = 0; y < wanted.height; y++) {
        int64_t at[2], inside[2] = {0, in_range ? wanted.width : 0};
        for (int axis = 0; axis < 2; axis++) {
            const int64_t start = map[axis][0] + (wanted.y + y) * map[axis][2];
            at[axis] = (fades ? as_opencv_rounds(start) : start) + wanted.x * map[axis][1];
            gr_keep_inside(at[axis] + margin, map[axis][1], size[axis] * GR_ONE + 2 * margin,
                           inside);
        }
        const int64_t end = inside[1], start = inside[0] < end ? inside[0] : end;
        const gr_line line = {origin, stride, held.height,
                              at[0] + start * map[0][1] - held.x * GR_ONE,
                              at[1] + start * map[1][1] - held.y * GR_ONE, map[0][1], map[1][1]};
        repeat(fill, start, row);
        gr_sample_line(line, op->kind, (size_t)(end - start), row + 4 * start);
        repeat(fill, wanted.width - end, row + 4 * end);
        uint8_t *out = image->levels + (size_t)y * width;
        if (image->channels == 3)
            gr_kernels->split_row(row, width, false, GR_RGBX, image->area, out);
        else {
            gr_kernels->split_row(row, width, false, GR_RGBX, width, parts[2]);
            memcpy(out, parts[2], width);
        }
    }
    return true;
}
