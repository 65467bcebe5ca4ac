#include "render.h"

#include <string.h>

#include "../kernels/kernels.h"
#include "area_lanczos.h"
#include "bilinear.h"
#include "blur.h"
#include "convolve.h"
#include "needs.h"
#include "warp.h"
#include "weighted.h"

/* Setting up a store costs as much as a short row does. */
#define ROWS_PER_STORE 16

static bool move(const gr_pixels *source, const gr_axis *x_axis, const gr_axis *y_axis,
                 const gr_output *output, uint8_t *out, gr_scratch *scratch)
{
    const size_t width = (size_t)x_axis->size, height = (size_t)y_axis->size;
    const int channels = output->channels;
    const size_t pitch = ROWS_PER_STORE * width;
    const bool copies =
        source->format == GR_RGB && !x_axis->flip && !output->table && !output->planar;
    if (!gr_reserve(scratch, pitch * channels))
        return false;
    for (size_t y = 0; y < height; y++) {
        const uint8_t *row =
            gr_pixel_at(source, x_axis->window_start + x_axis->keep_start,
                        y_axis->window_start + gr_scaled_position(y_axis, (int64_t)y));
        if (copies) {
            memcpy(out + y * width * channels, row, width * channels);
            continue;
        }
        const size_t held = y % ROWS_PER_STORE;
        uint8_t *planes = scratch->data + held * width;
        if (source->plane_pitch)
            gr_kernels->copy_planes(row, source->plane_pitch, (size_t)channels, width, x_axis->flip,
                                    pitch, planes);
        else
            gr_kernels->split_row(row, width, x_axis->flip, source->format, pitch, planes);
        if (held + 1 == ROWS_PER_STORE || y + 1 == height)
            gr_store_rows(scratch->data, pitch, width, height, y - held, held + 1, output, out);
    }
    return true;
}

/* Stores each row as it is made, so that the wait for memory overlaps the work on the next. */
typedef bool row_resampler(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                           const gr_output *output, uint8_t *out, gr_scratch *scratch);

/* NULL for the filters of convolve.c. */
static row_resampler *row_resampler_for(const gr_plan *plan, int reduction)
{
    if (gr_only_moves(plan, reduction))
        return move;
    switch (gr_resampler_of(plan)) {
    case GR_FILTER_BILINEAR:
        return gr_resample_bilinear;
    case GR_FILTER_WEIGHTED:
        return gr_resample_weighted;
    case GR_FILTER_AREA_OR_LANCZOS:
        return gr_resample_area_or_lanczos;
    default:
        return NULL;
    }
}

static void fill_padding(const gr_axis *x, const gr_axis *y, int channels, const gr_plan *plan,
                         uint8_t *planes)
{
    for (int64_t row = 0; row < channels * y->size; row++, planes += x->size) {
        const uint8_t fill = (uint8_t)gr_fill_of(plan, (int)(row / y->size));
        const int64_t down = row % y->size - y->margin;
        const int64_t kept = down >= 0 && down < y->keep_size ? x->keep_size : 0;
        memset(planes, fill, (size_t)x->margin);
        memset(planes + x->margin + kept, fill, (size_t)(x->size - x->margin - kept));
    }
}

static bool resample(const gr_pixels *source, const gr_plan *plan, gr_planes *image,
                     gr_render_memory *memory)
{
    const gr_axis x = gr_axis_of(plan, 0, source->reduction);
    const gr_axis y = gr_axis_of(plan, 1, source->reduction);
    const size_t width = (size_t)x.size, height = (size_t)y.size;
    if (!gr_reserve(&memory->planes, width * height * (size_t)image->channels))
        return false;
    uint8_t *planes = memory->planes.data;
    *image = (gr_planes){planes, width, height, width * height, image->channels};
    const gr_output levels = {.channels = image->channels, .planar = true, .item_size = 1};
    gr_scratch *rows = &memory->rows;
    row_resampler *by_rows = row_resampler_for(plan, source->reduction);
    const bool done = gr_has_no_pixel(plan) ? true
                      : by_rows             ? by_rows(source, &x, &y, &levels, planes, rows)
                                            : gr_resample_convolved(source, &x, &y, planes, rows);
    if (gr_is_padded(plan))
        fill_padding(&x, &y, image->channels, plan, planes);
    return done;
}

/* `image` is the part of the last result that starts at `left` and `top`. */
static bool resample_again(const gr_plan *plan, int64_t left, int64_t top, gr_planes *image,
                           gr_render_memory *memory)
{
    if (gr_changes_nothing(plan, image->area))
        return true;
    const gr_format format = image->channels == 1 ? GR_GREY : GR_RGBX;
    if (!gr_reserve(&memory->previous, image->area * format + GR_SLACK))
        return false;
    if (format == GR_GREY)
        memcpy(memory->previous.data, image->levels, image->area);
    else
        gr_kernels->join_row(image->levels, image->area, image->area, memory->previous.data);
    const gr_pixels source = {.box = {left, top, (int64_t)image->width, (int64_t)image->height},
                              .reduction = 1,
                              .format = format,
                              .first = memory->previous.data,
                              .stride = image->width * format};
    return resample(&source, plan, image, memory);
}

static bool operate(const gr_operation *op, const gr_planes *image, gr_scratch *scratch)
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
        return gr_warp(op, *image, scratch);
    case GR_OP_UNKNOWN: /* such a plan has been refused */
        break;
    }
    return false;
}

static bool operate_all(const gr_operation *ops, int64_t count, const gr_planes *image,
                        gr_scratch *scratch)
{
    for (int64_t n = 0; n < count; n++)
        if (!operate(ops + n, image, scratch))
            return false;
    return true;
}

static bool warp_part(const gr_pixels *source, const gr_first_pass *first, const int64_t size[2],
                      const gr_operation *op, gr_planes *image, gr_render_memory *memory)
{
    const gr_box wanted = first->wanted;
    return gr_reserve(&memory->planes, (size_t)(wanted.width * wanted.height * image->channels)) &&
           resample(source, &first->plan, image, memory) &&
           gr_warp_part(op, size, first->held, wanted, image, &memory->rows);
}

static bool render_through_planes(const gr_pixels *source, const gr_view *view,
                                  gr_render_memory *memory)
{
    const gr_plan *plans = view->passes;
    const gr_operation *ops = view->operations;
    const gr_first_pass first = gr_first_pass_of(view);
    gr_planes image = {.channels = view->output.channels};
    if (!(first.is_partial ? warp_part(source, &first, plans->size, ops, &image, memory)
                           : resample(source, plans, &image, memory) &&
                                 operate_all(ops, plans->operation_count, &image, &memory->rows)))
        return false;
    gr_box part = first.wanted;
    for (const gr_plan *plan = plans + 1; plan <= gr_last_pass(view); plan++) {
        ops += plan[-1].operation_count;
        if (!resample_again(plan, part.x, part.y, &image, memory) ||
            !operate_all(ops, plan->operation_count, &image, &memory->rows))
            return false;
        part = (gr_box){0};
    }
    if (view->floats.pass_count)
        return gr_render_floats(&image, &view->floats, &view->output, view->out, &memory->values,
                                &memory->rows);
    gr_store_rows(image.levels, image.area, image.width, image.height, 0, image.height,
                  &view->output, view->out);
    return true;
}

bool gr_render(const gr_pixels *source, const gr_view *view, gr_render_memory *memory)
{
    const gr_plan *plan = gr_last_pass(view);
    const gr_axis x = gr_axis_of(plan, 0, source->reduction);
    const gr_axis y = gr_axis_of(plan, 1, source->reduction);
    const bool has_one_pass = view->pass_count == 1 && !view->floats.pass_count;
    const bool is_plain = has_one_pass && !view->operation_count && !gr_has_no_pixel(plan);
    row_resampler *by_rows = is_plain ? row_resampler_for(plan, source->reduction) : NULL;
    /* bilinear.c pads with zeros by itself. */
    if (gr_is_padded(plan) && (plan->fill || by_rows != gr_resample_bilinear))
        by_rows = NULL;
    uint8_t *out = view->out;
    if (!(by_rows ? by_rows(source, &x, &y, &view->output, out, &memory->rows)
                  : render_through_planes(source, view, memory)))
        return false;
    const int64_t *size = gr_size_of(view);
    gr_erase(&view->erasure, (gr_box){0, 0, size[0], size[1]}, &view->output, out);
    return true;
}
