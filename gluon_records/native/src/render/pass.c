#include "pass.h"

#include <string.h>

#include "boxes.h"
#include "geometry.h"

/* What is left to do of a pass: its narrowed geometry, and the colour of all other pixels. */
typedef struct {
    gr_plan plan;
    uint8_t fill[3];
} work;

static bool reads_padding(const gr_part *part, const gr_plan *plan)
{
    return part->may_lack_padding && !gr_has_no_pixel(plan) &&
           !gr_box_contains(part->pixels.box, gr_source_box(plan, part->pixels.reduction));
}

/* Whether pixels that are made from the part's padding alone have its very colour. */
static bool keeps_fill(const gr_resampler *resampler, const gr_part *part)
{
    for (int c = 0; c < gr_channels_in(part); c++)
        if (part->fill[c] > resampler->highest_kept_level)
            return false;
    return true;
}

/* It leaves out the pixels that are not `wanted`, and if it can, those made from padding alone. */
static work work_for(const gr_part *part, const gr_plan *plan, gr_box wanted)
{
    const int reduction = part->pixels.reduction;
    work w = {.plan = gr_narrowed_to(plan, wanted)};
    for (int c = 0; c < 3; c++)
        w.fill[c] = (uint8_t)gr_fill_of(plan, c);
    if (!reads_padding(part, &w.plan) || !keeps_fill(gr_resampler_of(plan, reduction), part))
        return w;
    const bool adds_padding = !gr_box_contains(gr_kept_box(plan), wanted);
    if (adds_padding && memcmp(w.fill, part->fill, (size_t)gr_channels_in(part)))
        return w; /* the result has two colours of padding, and only one can stay unbuilt */
    w.plan = gr_narrowed_to(&w.plan, gr_box_made_from(&w.plan, reduction, part->pixels.box));
    memcpy(w.fill, part->fill, sizeof w.fill);
    return w;
}

/* Stores the `whole` box of the work's result. The part must have all that this is made from. */
static bool resample(const gr_part *part, const work *w, gr_box whole, const gr_output *output,
                     uint8_t *out, gr_render_memory *memory)
{
    gr_sink sink = {output, out, whole, .inner = gr_box_intersection(whole, gr_kept_box(&w->plan))};
    memcpy(sink.fill, w->fill, sizeof sink.fill);
    if (!gr_open_sink(&sink, &memory->values))
        return false;
    if (!gr_has_no_pixel(&w->plan)) {
        const int reduction = part->pixels.reduction;
        const gr_axis x = gr_axis_of(&w->plan, 0, reduction);
        const gr_axis y = gr_axis_of(&w->plan, 1, reduction);
        const gr_resampler *resampler = gr_resampler_of(&w->plan, reduction);
        if (!resampler->resample(&part->pixels, &x, &y, &sink, &memory->rows))
            return false;
    }
    gr_close_sink(&sink);
    return true;
}

/* The same into planes, which replace the part and have `room` for so many pixels each. */
static bool resample_to_planes(gr_part *part, const work *w, gr_box whole, size_t room,
                               gr_render_memory *memory)
{
    const gr_output levels = {.channels = gr_channels_in(part), .planar = true, .item_size = 1};
    gr_scratch *home = gr_room_beside(part, gr_planes_size(room, levels.channels), memory);
    if (!home || !resample(part, w, whole, &levels, home->data, memory))
        return false;
    gr_hold_planes(part, whole, home);
    return true;
}

bool gr_build_planes(gr_part *part, gr_box box, gr_render_memory *memory)
{
    const int64_t size[2] = {box.x + box.width, box.y + box.height};
    const gr_plan identity = gr_identity_pass(size);
    work copying = {.plan = gr_narrowed_to(&identity, gr_box_intersection(box, part->pixels.box))};
    memcpy(copying.fill, part->fill, sizeof copying.fill);
    return resample_to_planes(part, &copying, box, gr_box_area(box), memory);
}

/* Gives the part the rim of padding that the work reads, and a layout that its resampler takes. */
static bool prepare_source(gr_part *part, const work *w, gr_render_memory *memory)
{
    const int reduction = part->pixels.reduction;
    const bool takes_planes = gr_resampler_of(&w->plan, reduction)->takes_planes;
    const bool has_layout = takes_planes || !part->pixels.plane_pitch;
    if (gr_has_no_pixel(&w->plan) || (has_layout && !reads_padding(part, &w->plan)))
        return true;
    const gr_box source = gr_source_box(&w->plan, reduction);
    return takes_planes ? gr_build_planes(part, source, memory)
                        : gr_build_interleaved(part, source, memory);
}

/* For a pass that only frames: the pixels stay where they are, and get new coordinates. */
static void reframe(gr_part *part, const gr_plan *plan)
{
    if (!gr_has_no_pixel(plan)) {
        const gr_box source = gr_source_box(plan, 1);
        part->pixels.first = gr_pixel_at(&part->pixels, source.x, source.y);
    }
    part->pixels.box = gr_kept_box(plan);
}

bool gr_pass_on(gr_part *part, const gr_plan *plan, gr_box wanted, gr_render_memory *memory)
{
    const work w = work_for(part, plan, wanted);
    const gr_box kept = gr_kept_box(&w.plan);
    if (!prepare_source(part, &w, memory))
        return false;
    if (gr_only_frames(plan, part->pixels.reduction))
        reframe(part, &w.plan);
    else if (gr_has_no_pixel(&w.plan))
        part->pixels = (gr_pixels){.reduction = 1, .format = part->pixels.format};
    else if (!resample_to_planes(part, &w, kept, gr_box_area(kept), memory))
        return false;
    part->may_lack_padding = !gr_box_contains(kept, wanted);
    memcpy(part->fill, w.fill, sizeof part->fill);
    return true;
}

/* Whether the part's own memory holds just the planes that the work would make, with `room`. */
static bool holds_result(const gr_part *part, const work *w, gr_box wanted, size_t room)
{
    const gr_pixels *pixels = &part->pixels;
    if (!part->home || !gr_only_frames(&w->plan, 1) ||
        !gr_box_contains(gr_kept_box(&w->plan), wanted))
        return false;
    const gr_box source = gr_source_box(&w->plan, 1);
    const bool are_back_to_back =
        pixels->format == GR_GREY || pixels->plane_pitch == gr_box_area(wanted);
    return gr_pixel_at(pixels, source.x, source.y) == part->home->data &&
           pixels->stride == (size_t)wanted.width && are_back_to_back &&
           part->home->size >= gr_planes_size(room, gr_channels_in(part));
}

bool gr_pass_to_planes(gr_part *part, const gr_plan *plan, gr_box wanted, size_t room,
                       gr_render_memory *memory)
{
    const work w = work_for(part, plan, wanted);
    if (!prepare_source(part, &w, memory))
        return false;
    if (!holds_result(part, &w, wanted, room))
        return resample_to_planes(part, &w, wanted, room, memory);
    gr_hold_planes(part, wanted, part->home);
    return true;
}

bool gr_pass_to_output(gr_part *part, const gr_plan *plan, const gr_output *output, uint8_t *out,
                       gr_render_memory *memory)
{
    const gr_box whole = gr_whole_box(plan->size);
    const work w = work_for(part, plan, whole);
    return prepare_source(part, &w, memory) && resample(part, &w, whole, output, out, memory);
}
