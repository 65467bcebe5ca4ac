#include "needs.h"

#include <string.h>

#include "area_lanczos.h"
#include "bilinear.h"
#include "convolve.h"
#include "warp.h"
#include "weighted.h"

static gr_box box_of(const int64_t x[2], const int64_t y[2])
{
    return (gr_box){x[0], y[0], x[1] - x[0] + 1, y[1] - y[0] + 1};
}

/* Whether rows of RGB can be copied out just as they are decoded. */
static bool is_plain_copy(const gr_view *view, const gr_plan *plan, int reduction)
{
    return gr_only_moves(plan, reduction) && !plan->flip[0] && !view->operation_count &&
           view->pass_count == 1 && !view->output.table && !view->output.planar;
}

gr_filter_kind gr_resampler_of(const gr_plan *p)
{
    const bool enlarges =
        p->scaled_size[0] > p->source_size[0] || p->scaled_size[1] > p->source_size[1];
    return p->filter == GR_AREA && enlarges ? GR_FILTER_BILINEAR : gr_kind_of_filter(p->filter);
}

static gr_reach *reach_of(const gr_plan *plan)
{
    switch (gr_resampler_of(plan)) {
    case GR_FILTER_BILINEAR:
        return gr_bilinear_reach;
    case GR_FILTER_WEIGHTED:
        return gr_float_filter_reach;
    case GR_FILTER_AREA_OR_LANCZOS:
        return gr_area_or_lanczos_reach;
    default:
        return gr_convolution_reach;
    }
}

/* Widens `bounds`, a first and a last source position, to all that the plan reads on an axis. */
static void include(const gr_plan *plan, int axis, int reduction, int64_t bounds[2])
{
    const gr_axis a = gr_axis_of(plan, axis, reduction);
    gr_span span = {a.window_start, 1};
    if (gr_only_moves(plan, reduction))
        span = (gr_span){a.window_start + a.keep_start, a.keep_size};
    else if (!gr_has_no_pixel(plan))
        span = gr_span_of(&a, reach_of(plan));
    const int64_t highest = span.lowest + span.size - 1;
    bounds[0] = span.lowest < bounds[0] ? span.lowest : bounds[0];
    bounds[1] = highest > bounds[1] ? highest : bounds[1];
}

gr_first_pass gr_first_pass_of(const gr_view *view)
{
    const gr_plan *plan = view->passes;
    gr_first_pass first = {.plan = *plan};
    if (view->pass_count == 1 || plan->operation_count != 1 || gr_is_padded(plan))
        return first;
    const gr_operation *op = view->operations;
    if (gr_kind_of_operation(op) != GR_OP_WARP)
        return first;
    int64_t x[2] = {INT64_MAX, 0}, y[2] = {INT64_MAX, 0};
    include(plan + 1, 0, 1, x);
    include(plan + 1, 1, 1, y);
    first.is_partial = true;
    first.wanted = box_of(x, y);
    first.held = gr_warp_source(op, plan->size, first.wanted);
    for (int axis = 0; axis < 2; axis++) {
        const int64_t start = axis ? first.held.y : first.held.x;
        const int64_t size = axis ? first.held.height : first.held.width;
        first.plan.keep_start[axis] += plan->flip[axis] ? plan->size[axis] - start - size : start;
        first.plan.keep_size[axis] = first.plan.size[axis] = size;
    }
    return first;
}

gr_pixels gr_pixels_needed(const gr_view *views, size_t view_count, int most_reduction)
{
    int reduction = most_reduction;
    for (size_t v = 0; v < view_count; v++)
        if (views[v].passes->reduction < reduction)
            reduction = (int)views[v].passes->reduction;
    int64_t x[2] = {INT64_MAX, 0}, y[2] = {INT64_MAX, 0};
    bool copies = true;
    for (size_t v = 0; v < view_count; v++) {
        const gr_plan plan = gr_first_pass_of(views + v).plan;
        include(&plan, 0, reduction, x);
        include(&plan, 1, reduction, y);
        copies &= is_plain_copy(views + v, &plan, reduction);
    }
    return (gr_pixels){
        .box = box_of(x, y),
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
        const gr_plan plan = gr_first_pass_of(views + v).plan;
        const gr_axis down = gr_axis_of(&plan, 1, pixels->reduction);
        for (int64_t y = 0; y < down.keep_size && !gr_has_no_pixel(&plan); y++) {
            int64_t reach[2];
            gr_bilinear_reach(&down, y, reach);
            rows[reach[0] - box.y] = rows[reach[1] - box.y] = true;
        }
    }
    for (int32_t y = 0, count = 0; y < box.height; y++)
        rows[y] = rows[y] ? count++ : -1;
    return rows;
}

void gr_ease_decoding(const gr_view *views, size_t view_count, gr_pixels *pixels,
                      gr_render_memory *memory)
{
    bool takes_planes = pixels->format != GR_RGB, skips_rows = true;
    for (size_t v = 0; v < view_count; v++) {
        const gr_plan *plan = views[v].passes;
        const bool only_moves = gr_only_moves(plan, pixels->reduction);
        const bool is_bilinear = !only_moves && gr_resampler_of(plan) == GR_FILTER_BILINEAR;
        const bool more_than_halves =
            plan->source_size[1] > 2 * pixels->reduction * plan->scaled_size[1];
        takes_planes &= is_bilinear || only_moves;
        skips_rows &= is_bilinear && more_than_halves;
    }
    pixels->may_be_planar = takes_planes;
    if (skips_rows)
        pixels->read_rows = number_read_rows(views, view_count, pixels, &memory->read_rows);
}
