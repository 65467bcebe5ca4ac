#include "canvas.h"

#include <string.h>

bool gr_can_be_tile(const gr_view *view, const int64_t corner[2])
{
    const gr_plan *plan = view->passes;
    for (int axis = 0; axis < 2; axis++)
        if (plan->flip[axis] || corner[axis] < INT32_MIN || corner[axis] > INT32_MAX)
            return false;
    const bool has_one_pass = view->pass_count == 1 && !view->floats.pass_count;
    const bool keeps_levels = !view->operation_count && !view->erasure.count && !view->output.table;
    return has_one_pass && keeps_levels && !gr_is_padded(plan);
}

static void fill_row(const gr_pixels *pixels, const uint8_t fill[3], uint8_t *row)
{
    if (pixels->plane_pitch)
        for (size_t c = 0; c < 3; c++)
            memset(row + c * pixels->plane_pitch, fill[c], pixels->plane_pitch);
    else
        for (size_t at = 0; at < pixels->stride; at += pixels->format)
            memcpy(row + at, fill, pixels->format);
}

bool gr_start_canvas(gr_pixels *pixels, const uint8_t fill[3], gr_scratch *memory)
{
    const size_t run = gr_round_up((size_t)pixels->box.width, 64);
    const size_t height = (size_t)pixels->box.height, channels = gr_channels_of(pixels->format);
    pixels->format = channels == 1 ? GR_GREY : GR_RGB;
    pixels->plane_pitch = pixels->may_be_planar && channels == 3 ? run : 0;
    pixels->stride = run * channels;
    pixels->read_rows = NULL;
    /* One more row, which the kernels may read into. */
    if (!gr_reserve(memory, (height + 1) * pixels->stride))
        return false;
    pixels->first = memory->data;
    fill_row(pixels, fill, memory->data);
    for (size_t y = 1; y < height; y++)
        memcpy(memory->data + y * pixels->stride, memory->data, pixels->stride);
    return true;
}

bool gr_aim_at_canvas(gr_view *view, gr_plan *plan, const int64_t corner[2],
                      const gr_pixels *canvas, uint8_t *levels)
{
    const int64_t box_start[2] = {canvas->box.x, canvas->box.y};
    const int64_t box_size[2] = {canvas->box.width, canvas->box.height};
    int64_t start[2];
    *plan = *view->passes;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t tile_end = corner[axis] + plan->size[axis];
        const int64_t box_end = box_start[axis] + box_size[axis];
        const int64_t end = tile_end < box_end ? tile_end : box_end;
        start[axis] = corner[axis] > box_start[axis] ? corner[axis] : box_start[axis];
        if (end <= start[axis])
            return false;
        plan->keep_start[axis] += start[axis] - corner[axis];
        plan->keep_size[axis] = plan->size[axis] = end - start[axis];
    }
    view->passes = plan;
    view->out = levels + (gr_pixel_at(canvas, start[0], start[1]) - canvas->first);
    view->output.planar = canvas->plane_pitch != 0;
    view->output.frame = (gr_frame){.width = (size_t)plan->size[0],
                                    .row_pitch = canvas->stride / gr_pixel_size(canvas),
                                    .plane_pitch = canvas->plane_pitch};
    return true;
}
