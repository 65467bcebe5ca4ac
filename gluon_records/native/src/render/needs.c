#include "needs.h"

#include <string.h>

#include "bilinear.h"
#include "boxes.h"
#include "geometry.h"

/* A pass's geometry, narrowed to what its operations need for the `wanted` box. */
static gr_plan geometry_for(const gr_view *view, size_t pass, gr_box wanted)
{
    const gr_box operand = gr_operand_box(gr_operations_of(view, pass), wanted);
    return gr_narrowed_to(view->passes + pass, operand);
}

gr_box gr_wanted_of_pass(const gr_view *view, size_t pass)
{
    gr_box wanted = gr_whole_box(gr_last_pass(view)->size);
    for (size_t later = view->pass_count - 1; later > pass; later--) {
        const gr_plan plan = geometry_for(view, later, wanted);
        wanted = gr_source_box(&plan, 1);
    }
    return wanted;
}

static gr_plan first_geometry(const gr_view *view)
{
    return geometry_for(view, 0, gr_wanted_of_pass(view, 0));
}

/* Whether rows of RGB can be copied out just as they are decoded. */
static bool is_plain_copy(const gr_view *view, int reduction)
{
    const gr_plan *plan = view->passes;
    return gr_only_moves(plan, reduction) && !plan->flip[0] && !view->operation_count &&
           view->pass_count == 1 && !view->output.table && !view->output.planar;
}

gr_pixels gr_pixels_needed(const gr_view *views, size_t view_count, int most_reduction)
{
    int reduction = most_reduction;
    for (size_t v = 0; v < view_count; v++)
        if (views[v].passes->reduction < reduction)
            reduction = (int)views[v].passes->reduction;
    gr_box box = {0};
    bool copies = true;
    for (size_t v = 0; v < view_count; v++) {
        const gr_plan plan = first_geometry(views + v);
        const gr_box own = gr_source_box(&plan, reduction);
        box = v ? gr_box_union(box, own) : own;
        copies &= is_plain_copy(views + v, reduction);
    }
    return (gr_pixels){
        .box = box,
        .reduction = reduction,
        .format = views->output.channels == 1 ? GR_GREY : copies ? GR_RGB : GR_RGBX,
    };
}

/* `read_rows` for views that all resize bilinearly. NULL if there is no memory. */
static const int32_t *number_read_rows(const gr_view *views, size_t view_count,
                                       const gr_pixels *pixels, gr_scratch *scratch)
{
    const gr_box box = pixels->box;
    if (!gr_reserve(scratch, (size_t)box.height * sizeof(int32_t)))
        return NULL;
    int32_t *rows = memset(scratch->data, 0, (size_t)box.height * sizeof *rows);
    rows[0] = rows[box.height - 1] = true;
    for (size_t v = 0; v < view_count; v++) {
        const gr_plan plan = first_geometry(views + v);
        const gr_axis down = gr_axis_of(&plan, 1, pixels->reduction);
        for (int64_t y = 0; y < down.keep_size; y++) {
            int64_t reach[2];
            gr_bilinear_reach(&down, y, reach);
            rows[reach[0] - box.y] = rows[reach[1] - box.y] = true;
        }
    }
    for (int32_t y = 0, count = 0; y < box.height; y++)
        rows[y] = rows[y] ? count++ : -1;
    return rows;
}

/* That of the first pass that reads the decoded pixels. Those before it only crop and pad. */
static const gr_resampler *first_reader(const gr_view *view, int reduction)
{
    size_t pass = 0;
    while (pass + 1 < view->pass_count && gr_only_frames(view->passes + pass, reduction) &&
           !gr_operations_of(view, pass).count)
        pass++;
    return gr_resampler_of(view->passes + pass, reduction);
}

void gr_ease_decoding(const gr_view *views, size_t view_count, gr_pixels *pixels,
                      gr_render_memory *memory)
{
    const int reduction = pixels->reduction;
    bool takes_planes = pixels->format != GR_RGB, skips_rows = true;
    for (size_t v = 0; v < view_count; v++) {
        const gr_plan *plan = views[v].passes;
        const bool is_bilinear = gr_resampler_of(plan, reduction)->reach == gr_bilinear_reach;
        const bool more_than_halves = plan->source_size[1] > 2 * reduction * plan->scaled_size[1];
        takes_planes &= first_reader(views + v, reduction)->takes_planes;
        skips_rows &= is_bilinear && more_than_halves;
    }
    pixels->may_be_planar = takes_planes;
    if (skips_rows)
        pixels->read_rows = number_read_rows(views, view_count, pixels, &memory->read_rows);
}
