#include "geometry.h"

#include "area_lanczos.h"
#include "bilinear.h"
#include "boxes.h"
#include "convolve.h"
#include "move.h"
#include "nearest.h"
#include "weighted.h"

const gr_resampler *gr_resampler_of(const gr_plan *plan, int reduction)
{
    static const gr_resampler move = {gr_move_reach, gr_move, true, 255};
    static const gr_resampler by_kind[] = {
        [GR_FILTER_NEAREST] = {gr_nearest_reach, gr_resample_nearest, true, 255},
        [GR_FILTER_BILINEAR] = {gr_bilinear_reach, gr_resample_bilinear, true, 255},
        [GR_FILTER_WEIGHTED] = {gr_float_filter_reach, gr_resample_weighted, false, 255},
        [GR_FILTER_CONVOLUTION] = {gr_convolution_reach, gr_resample_convolved, false, 255},
        [GR_FILTER_AREA_OR_LANCZOS] = {gr_area_or_lanczos_reach, gr_resample_area_or_lanczos, false,
                                       GR_AREA_OR_LANCZOS_KEEPS},
    };
    if (!gr_resamples(plan, reduction))
        return &move;
    const bool enlarges =
        plan->scaled_size[0] > plan->source_size[0] || plan->scaled_size[1] > plan->source_size[1];
    if (plan->filter == GR_AREA && enlarges)
        return by_kind + GR_FILTER_BILINEAR;
    return by_kind + gr_kind_of_filter(plan->filter);
}

gr_plan gr_narrowed_to(const gr_plan *plan, gr_box wanted)
{
    const gr_box box = gr_box_intersection(gr_kept_box(plan), wanted);
    const int64_t start[2] = {box.x, box.y}, size[2] = {box.width, box.height};
    gr_plan narrowed = *plan;
    for (int axis = 0; axis < 2; axis++) {
        const int64_t before = start[axis] - plan->margin[axis];
        const int64_t after = plan->keep_size[axis] - before - size[axis];
        narrowed.keep_start[axis] += plan->flip[axis] ? after : before;
        narrowed.keep_size[axis] = size[axis];
        narrowed.margin[axis] = start[axis];
    }
    return narrowed;
}

gr_box gr_source_box(const gr_plan *plan, int reduction)
{
    const gr_axis x = gr_axis_of(plan, 0, reduction), y = gr_axis_of(plan, 1, reduction);
    if (gr_has_no_pixel(plan))
        return (gr_box){x.window_start, y.window_start, 1, 1};
    gr_reach *reach = gr_resampler_of(plan, reduction)->reach;
    const gr_span across = gr_span_of(&x, reach), down = gr_span_of(&y, reach);
    return (gr_box){across.lowest, down.lowest, across.size, down.size};
}

static bool runs_backwards(const gr_axis *a)
{
    return !a->flip != !a->source_flip;
}

/* Of how many kept pixels the first (`end` 0) or the last (`end` 1) source is below `limit`. */
static int64_t count_below(const gr_axis *a, gr_reach *reach, int end, int64_t limit)
{
    int64_t fewest = 0, most = a->keep_size;
    while (fewest < most) {
        const int64_t middle = (fewest + most) / 2;
        int64_t ends[2];
        reach(a, runs_backwards(a) ? a->keep_size - 1 - middle : middle, ends);
        if (ends[end] < limit)
            fewest = middle + 1;
        else
            most = middle;
    }
    return fewest;
}

static gr_span span_made_from(const gr_axis *a, gr_reach *reach, int64_t start, int64_t size)
{
    const int64_t first = count_below(a, reach, 1, start);
    const int64_t after = count_below(a, reach, 0, start + size);
    return (gr_span){a->margin + (runs_backwards(a) ? a->keep_size - after : first), after - first};
}

gr_box gr_box_made_from(const gr_plan *plan, int reduction, gr_box source)
{
    if (!gr_box_area(source))
        return source;
    const gr_axis x = gr_axis_of(plan, 0, reduction), y = gr_axis_of(plan, 1, reduction);
    gr_reach *reach = gr_resampler_of(plan, reduction)->reach;
    const gr_span across = span_made_from(&x, reach, source.x, source.width);
    const gr_span down = span_made_from(&y, reach, source.y, source.height);
    return (gr_box){across.lowest, down.lowest, across.size, down.size};
}
