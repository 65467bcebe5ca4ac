#include "operate.h"

#include <string.h>

#include "../kernels/kernels.h"
#include "blur.h"
#include "boxes.h"
#include "warp.h"

/* Any other but a warp is given the whole image. */
static bool is_pointwise(const gr_operation *op)
{
    switch (op->kind) {
    case GR_KEEP:
    case GR_BRIGHTNESS:
    case GR_SATURATION:
    case GR_HUE:
    case GR_SHIFT:
    case GR_PERMUTE:
    case GR_HSV:
    case GR_COLOUR_MATRIX:
    case GR_PILLOW_SATURATION:
    case GR_PILLOW_HUE:
    case GR_POSTERIZE:
    case GR_SOLARIZE:
    case GR_SOLARIZE_ADD:
    case GR_HLS_SHIFT:
        return true;
    default:
        return false;
    }
}

/* The box that the operation number `n` must be given, so that the last makes the `wanted` one. */
static gr_box box_before(gr_operations operations, int64_t n, gr_box wanted)
{
    for (int64_t later = operations.count - 1; later >= n; later--) {
        const gr_operation *op = operations.first + later;
        if (gr_kind_of_operation(op) == GR_OP_WARP)
            wanted = gr_warp_source(op, operations.size, wanted);
        else if (!is_pointwise(op))
            wanted = gr_whole_box(operations.size);
    }
    return wanted;
}

gr_operations gr_from_first_change(gr_operations operations)
{
    for (; operations.count && operations.first->kind == GR_KEEP; operations.count--)
        operations.first++;
    return operations;
}

bool gr_are_pointwise(gr_operations operations)
{
    for (int64_t n = 0; n < operations.count; n++)
        if (!is_pointwise(operations.first + n))
            return false;
    return true;
}

gr_box gr_operand_box(gr_operations operations, gr_box wanted)
{
    return box_before(operations, 0, wanted);
}

size_t gr_operand_room(gr_operations operations, gr_box wanted)
{
    size_t most = 0;
    for (int64_t n = 0; n <= operations.count; n++) {
        const size_t area = gr_box_area(box_before(operations, n, wanted));
        most = area > most ? area : most;
    }
    return most;
}

/* Cuts `image`, which is the `held` box, down to a `wanted` box inside that. */
static void cut_in_place(gr_box held, gr_box wanted, gr_planes *image)
{
    if (gr_box_contains(wanted, held))
        return;
    const size_t width = (size_t)wanted.width, height = (size_t)wanted.height;
    const uint8_t *corner = image->levels + (wanted.y - held.y) * held.width + (wanted.x - held.x);
    uint8_t *to = image->levels;
    for (size_t c = 0; c < (size_t)image->channels; c++)
        for (size_t y = 0; y < height; y++, to += width)
            memmove(to, corner + c * image->area + y * image->width, width);
    *image = (gr_planes){image->levels, width, height, width * height, image->channels};
}

/* Of any operation but a warp. */
static bool change_in_place(const gr_operation *op, const gr_planes *image, gr_scratch *scratch)
{
    switch (gr_kind_of_operation(op)) {
    case GR_OP_NONE:
        return true;
    case GR_OP_GLUON_COLOUR:
        gr_kernels->change_colour(op, image);
        return true;
    case GR_OP_PILLOW_COLOUR:
        if (!gr_reserve(scratch, image->area))
            return false;
        gr_kernels->enhance(op, image, scratch->data);
        return true;
    case GR_OP_HLS:
        gr_kernels->shift_hls(op, image);
        return true;
    case GR_OP_BLUR:
        return gr_blur(op->values, image, scratch);
    case GR_OP_WARP:
    case GR_OP_UNKNOWN: /* such a plan has been refused */
        break;
    }
    return false;
}

bool gr_operate(gr_operations operations, gr_box wanted, gr_planes *image, gr_scratch *scratch)
{
    gr_box held = box_before(operations, 0, wanted);
    for (int64_t n = 0; n < operations.count; n++) {
        const gr_operation *op = operations.first + n;
        const gr_box next = box_before(operations, n + 1, wanted);
        if (gr_kind_of_operation(op) == GR_OP_WARP) {
            if (!gr_warp_part(op, operations.size, held, next, image, scratch))
                return false;
        } else {
            if (!change_in_place(op, image, scratch))
                return false;
            cut_in_place(held, next, image);
        }
        held = next;
    }
    return true;
}
