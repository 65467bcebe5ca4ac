#include "render.h"

#include "boxes.h"
#include "needs.h"
#include "pass.h"
#include "warp_upright.h"

/* Does a pass's geometry and its first operation, a warp that can read the pixels where they lie.
 * The `rest` of the operations will make the `wanted` box of what this leaves in the part. */
static bool pass_and_warp(gr_part *part, const gr_plan *plan, const gr_operation *warp,
                          gr_operations rest, gr_box wanted, gr_render_memory *memory)
{
    const gr_box warped = gr_operand_box(rest, wanted);
    const gr_box source = gr_operand_box((gr_operations){warp, 1, plan->size}, warped);
    if (!gr_pass_on(part, plan, source, memory))
        return false;
    if (!gr_box_contains(part->pixels.box, source) && !gr_build_planes(part, source, memory))
        return false;
    const size_t size = gr_planes_size(gr_operand_room(rest, wanted), gr_channels_in(part));
    gr_scratch *home = gr_room_beside(part, size, memory);
    if (!home ||
        !gr_warp_upright(warp, plan->size, &part->pixels, warped, home->data, &memory->rows))
        return false;
    gr_hold_planes(part, warped, home);
    return true;
}

/* Turns the part into planes that hold the `wanted` box of a pass's result. */
static bool pass_and_operate(gr_part *part, const gr_plan *plan, gr_operations operations,
                             gr_box wanted, gr_render_memory *memory)
{
    if (operations.count && gr_is_upright_warp(operations.first)) {
        const gr_operation *warp = operations.first++;
        operations.count--;
        if (!pass_and_warp(part, plan, warp, operations, wanted, memory))
            return false;
    } else if (!gr_pass_to_planes(part, plan, gr_operand_box(operations, wanted),
                                  gr_operand_room(operations, wanted), memory))
        return false;
    gr_planes image = gr_planes_of(part);
    if (!gr_operate(operations, wanted, &image, &memory->rows))
        return false;
    gr_hold_planes(part, wanted, part->home);
    return true;
}

/* For a last pass that only moves pixels, and has pointwise operations. These can then work in
 * place, and the flips wait for the copy that storing makes anyway. */
static bool operate_and_store_flipped(gr_part *part, const gr_plan *plan, gr_operations operations,
                                      const gr_view *view, gr_render_memory *memory)
{
    gr_plan cropping = *plan, flipping = gr_identity_pass(plan->size);
    for (int axis = 0; axis < 2; axis++) {
        flipping.flip[axis] = plan->flip[axis];
        cropping.flip[axis] = false;
    }
    return pass_and_operate(part, &cropping, operations, gr_whole_box(plan->size), memory) &&
           gr_pass_to_output(part, &flipping, &view->output, view->out, memory);
}

/* Does the last pass that is busy, and any on floats, and stores the result. */
static bool finish(gr_part *part, const gr_view *view, size_t pass, gr_render_memory *memory)
{
    const gr_plan *plan = view->passes + pass;
    const gr_operations operations = gr_operations_of(view, pass);
    const bool has_floats = view->floats.pass_count > 0;
    if (!operations.count && !has_floats)
        return gr_pass_to_output(part, plan, &view->output, view->out, memory);
    const bool only_flips = gr_only_moves(plan, 1) && (plan->flip[0] || plan->flip[1]);
    if (part->home && only_flips && !has_floats && gr_are_pointwise(operations))
        return operate_and_store_flipped(part, plan, operations, view, memory);
    if (!pass_and_operate(part, plan, operations, gr_whole_box(plan->size), memory))
        return false;
    const gr_planes image = gr_planes_of(part);
    if (has_floats)
        return gr_render_floats(&image, &view->floats, &view->output, view->out, &memory->values,
                                &memory->rows);
    gr_store_rows(image.levels, image.area, image.width, image.height, 0, image.height,
                  &view->output, view->out);
    return true;
}

/* The number of the last pass that does anything. Later ones are there for other images. */
static size_t last_busy_pass(const gr_view *view)
{
    size_t pass = view->pass_count - 1;
    for (; pass > 0; pass--) {
        const size_t area = gr_box_area(gr_whole_box(view->passes[pass - 1].size));
        if (!gr_changes_nothing(view->passes + pass, area) || gr_operations_of(view, pass).count)
            break;
    }
    return pass;
}

bool gr_render(const gr_pixels *source, const gr_view *view, gr_render_memory *memory)
{
    const size_t last = last_busy_pass(view);
    gr_part part = {.pixels = *source};
    for (size_t pass = 0; pass < last; pass++) {
        const gr_plan *plan = view->passes + pass;
        const gr_operations operations = gr_operations_of(view, pass);
        const gr_box wanted = gr_wanted_of_pass(view, pass);
        if (!(operations.count ? pass_and_operate(&part, plan, operations, wanted, memory)
                               : gr_pass_on(&part, plan, wanted, memory)))
            return false;
    }
    if (!finish(&part, view, last, memory))
        return false;
    gr_erase(&view->erasure, gr_whole_box(gr_size_of(view)), &view->output, view->out);
    return true;
}
