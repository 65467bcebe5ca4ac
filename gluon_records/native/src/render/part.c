#include "part.h"

#include <string.h>

#include "../kernels/kernels.h"
#include "boxes.h"

gr_scratch *gr_room_beside(const gr_part *part, size_t size, gr_render_memory *memory)
{
    gr_scratch *other = part->home == &memory->planes ? &memory->previous : &memory->planes;
    return gr_reserve(other, size) ? other : NULL;
}

size_t gr_planes_size(size_t area, int channels)
{
    return area * (size_t)(channels + 1) + GR_SLACK;
}

void gr_hold_planes(gr_part *part, gr_box box, gr_scratch *home)
{
    const bool is_grey = part->pixels.format == GR_GREY;
    part->pixels = (gr_pixels){
        .box = box,
        .reduction = 1,
        .format = is_grey ? GR_GREY : GR_RGBX,
        .first = home->data,
        .stride = (size_t)box.width,
        .plane_pitch = is_grey ? 0 : gr_box_area(box),
    };
    part->home = home;
}

gr_planes gr_planes_of(const gr_part *part)
{
    const gr_box box = part->pixels.box;
    return (gr_planes){part->home->data, (size_t)box.width, (size_t)box.height, gr_box_area(box),
                       gr_channels_in(part)};
}

static void repeat(const uint8_t fill[3], gr_format format, size_t count, uint8_t *row)
{
    const uint8_t pixel[GR_RGBX] = {fill[0], fill[1], fill[2], 0};
    for (size_t i = 0; i < count; i++)
        memcpy(row + i * format, pixel, format);
}

bool gr_build_interleaved(gr_part *part, gr_box box, gr_render_memory *memory)
{
    const gr_pixels old = part->pixels;
    const bool joins = old.plane_pitch && old.format != GR_GREY;
    const gr_format format = joins ? GR_RGBX : old.format;
    const size_t stride = (size_t)box.width * format, size = stride * (size_t)box.height;
    gr_scratch *home = gr_room_beside(part, size + stride + GR_SLACK, memory);
    if (!home)
        return false;
    uint8_t *padding = home->data + size;
    repeat(part->fill, format, (size_t)box.width, padding);
    const gr_box inner = gr_box_intersection(box, old.box);
    const size_t left = (size_t)(inner.x - box.x) * format, kept = (size_t)inner.width * format;
    for (int64_t y = box.y; y < box.y + box.height; y++) {
        uint8_t *row = home->data + (size_t)(y - box.y) * stride;
        if (y < inner.y || y >= inner.y + inner.height) {
            memcpy(row, padding, stride);
            continue;
        }
        const uint8_t *from = gr_pixel_at(&old, inner.x, y);
        memcpy(row, padding, left);
        if (joins)
            gr_kernels->join_row(from, old.plane_pitch, (size_t)inner.width, row + left);
        else
            memcpy(row + left, from, kept);
        memcpy(row + left + kept, padding, stride - left - kept);
    }
    part->pixels = (gr_pixels){box, old.reduction, format, home->data, .stride = stride};
    part->home = home;
    return true;
}
