#include "render.h"

#include "boxes.h"
#include "needs.h"
#include "pass.h"

/* Makes the wanted box of a pass's result, after its operations, as both `part` and `image`. */
static bool pass_with_operations(gr_part *part, const gr_view *view, size_t pass, gr_planes *image,
                                 gr_render_memory *memory)
{
    const gr_operations operations = gr_operations_of(view, pass);
    const gr_box wanted = gr_wanted_of_pass(view, pass);
    const gr_box operand = gr_operand_box(operations, wanted);
    const size_t room = gr_operand_room(operations, wanted);
    if (!gr_pass_to_planes(part, view->passes + pass, operand, room, image, memory) ||
        !gr_operate(operations, wanted, image, &memory->rows))
        return false;
    gr_hold_planes(part, wanted, part->home);
    return true;
}

/* The number of the last pass that does anything. Later ones are there for other images. */
static size_t last_busy_pass(const gr_view *view)
{
    size_t pass = view->pass_count - 1;
    for (; pass > 0; pass--) {
        const size_t area = gr_box_area(gr_whole_box(view->passes[pass - 1].size));
        if (!gr_changes_nothing(view->passes + pass, area) ||
            gr_has_work(gr_operations_of(view, pass)))
            break;
    }
    return pass;
}

static bool render_passes(const gr_pixels *source, const gr_view *view, gr_render_memory *memory)
{
    const size_t last = last_busy_pass(view);
    gr_part part = {.pixels = *source};
    gr_planes image;
    for (size_t pass = 0; pass < last; pass++) {
        const bool done =
            gr_has_work(gr_operations_of(view, pass))
                ? pass_with_operations(&part, view, pass, &image, memory)
                : gr_pass_on(&part, view->passes + pass, gr_wanted_of_pass(view, pass), memory);
        if (!done)
            return false;
    }
    if (!gr_has_work(gr_operations_of(view, last)) && !view->floats.pass_count)
        return gr_pass_to_output(&part, view->passes + last, &view->output, view->out, memory);
    if (!pass_with_operations(&part, view, last, &image, memory))
        return false;
    if (view->floats.pass_count)
        return gr_render_floats(&image, &view->floats, &view->output, view->out, &memory->values,
                                &memory->rows);
    gr_store_rows(image.levels, image.area, image.width, image.height, 0, image.height,
                  &view->output, view->out);
    return true;
}

bool gr_render(const gr_pixels *source, const gr_view *view, gr_render_memory *memory)
{
    if (!render_passes(source, view, memory))
        return false;
    gr_erase(&view->erasure, gr_whole_box(gr_size_of(view)), &view->output, view->out);
    return true;
}
