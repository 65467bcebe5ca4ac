#include "canvas.h"

#include <string.h>

#include "../render/boxes.h"

bool gr_can_be_tile(const gr_image *tile)
{
    const gr_view *view = tile->views;
    const gr_plan *plan = view->passes;
    for (int axis = 0; axis < 2; axis++)
        if (plan->flip[axis] || tile->corner[axis] < INT32_MIN || tile->corner[axis] > INT32_MAX)
            return false;
    const bool has_one_pass = view->pass_count == 1 && !view->floats.pass_count;
    const bool keeps_levels = !view->operation_count && !view->erasure.count && !view->output.table;
    return has_one_pass && keeps_levels && !gr_is_padded(plan);
}

/* Where a tile lies on its canvas. */
static gr_box box_of(const gr_image *tile)
{
    const int64_t *size = gr_size_of(tile->views);
    return (gr_box){tile->corner[0], tile->corner[1], size[0], size[1]};
}

static uint8_t *place_of(const gr_pixels *pixels, int64_t x, int64_t y, gr_scratch *memory)
{
    return memory->data + (gr_pixel_at(pixels, x, y) - pixels->first);
}

/* Writes `count` pixels of `fill` into a row of `pixels`. */
static void fill_run(const gr_pixels *pixels, const uint8_t fill[3], size_t count, uint8_t *out)
{
    if (gr_pixel_size(pixels) == 1) {
        for (size_t c = 0; c < gr_channels_of(pixels->format); c++)
            memset(out + c * pixels->plane_pitch, fill[c], count);
        return;
    }
    for (size_t x = 0; x < count; x++)
        memcpy(out + x * GR_RGB, fill, GR_RGB);
}

/* The end of a run of row `y` that starts at `x`, and lies on one tile or else on none. */
static int64_t end_of_run(const gr_image *canvas, int64_t x, int64_t y, bool *is_covered)
{
    int64_t end = INT64_MAX;
    for (const gr_image *tile = canvas->tiles; tile < canvas->tiles + canvas->tile_count; tile++) {
        const gr_box box = box_of(tile);
        if (y < box.y || y >= box.y + box.height || x >= box.x + box.width)
            continue;
        if (x >= box.x) {
            *is_covered = true;
            return box.x + box.width;
        }
        end = box.x < end ? box.x : end;
    }
    *is_covered = false;
    return end;
}

static void fill_gaps(const gr_image *canvas, const uint8_t fill[3], const gr_pixels *pixels,
                      gr_scratch *memory)
{
    const gr_box box = pixels->box;
    const int64_t right = box.x + box.width;
    for (int64_t y = box.y; y < box.y + box.height; y++)
        for (int64_t x = box.x, end; x < right; x = end) {
            bool is_covered;
            end = end_of_run(canvas, x, y, &is_covered);
            end = end < right ? end : right;
            if (!is_covered)
                fill_run(pixels, fill, (size_t)(end - x), place_of(pixels, x, y, memory));
        }
}

bool gr_start_canvas(const gr_image *canvas, const uint8_t fill[3], gr_pixels *pixels,
                     gr_scratch *memory)
{
    const size_t run = gr_round_up((size_t)pixels->box.width, 64);
    const size_t height = (size_t)pixels->box.height, channels = gr_channels_of(pixels->format);
    pixels->format = channels == 1 ? GR_GREY : GR_RGB;
    pixels->plane_pitch = pixels->may_be_planar && channels == 3 ? run : 0;
    pixels->stride = run * channels;
    pixels->read_rows = NULL;
    /* One more row, which the kernels may read into. */
    if (!gr_reserve(memory, (height + 1) * pixels->stride + GR_SLACK))
        return false;
    pixels->first = memory->data;
    fill_gaps(canvas, fill, pixels, memory);
    return true;
}

bool gr_view_of_tile(const gr_image *tile, const gr_pixels *pixels, gr_scratch *memory,
                     gr_view *view, gr_plan *plan)
{
    const gr_box part = gr_box_intersection(box_of(tile), pixels->box);
    if (!gr_box_area(part))
        return false;
    const int64_t start[2] = {part.x, part.y}, size[2] = {part.width, part.height};
    *plan = *tile->views->passes;
    for (int axis = 0; axis < 2; axis++) {
        plan->keep_start[axis] += start[axis] - tile->corner[axis];
        plan->keep_size[axis] = plan->size[axis] = size[axis];
    }
    *view = *tile->views;
    view->passes = plan;
    view->out = place_of(pixels, part.x, part.y, memory);
    view->output.planar = pixels->plane_pitch != 0;
    view->output.frame = (gr_frame){.width = (size_t)part.width,
                                    .row_pitch = pixels->stride / gr_pixel_size(pixels),
                                    .plane_pitch = pixels->plane_pitch};
    return true;
}
