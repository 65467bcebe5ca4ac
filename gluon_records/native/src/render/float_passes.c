#include "float_passes.h"

#include "../kernels/kernels.h"
#include "blur.h"
#include "float_geometry.h"
#include "float_sweep.h"
#include "float_warp.h"
#include "opencv_filters.h"

static bool has_kernel(const gr_operation *op)
{
    switch (op->kind) {
    case GR_KEEP:
    case GR_BRIGHTNESS:
    case GR_CONTRAST:
    case GR_SATURATION:
    case GR_HUE:
    case GR_SHIFT:
    case GR_PERMUTE:
    case GR_COLOUR_MATRIX:
    case GR_BLUR:
    case GR_AFFINE_NEAREST:
    case GR_AFFINE_BILINEAR:
    case GR_AFFINE_BICUBIC:
    case GR_WARP:
        return true;
    default:
        return op->kind == GR_PILLOW_SATURATION && op->values[0] == 0;
    }
}

bool gr_float_passes_are_valid(const gr_float_passes *floats, const int64_t size[2])
{
    for (size_t n = 0; n < floats->operation_count; n++)
        if (!has_kernel(floats->operations + n))
            return false;
    for (size_t n = 0; n < floats->pass_count; n++)
        if (!gr_can_resample_floats(floats->passes[n].filter))
            return false;
    return gr_plan_is_valid(floats->passes, floats->pass_count, floats->operation_count) &&
           gr_source_fits(floats->passes, size);
}

/* The bytes that hold any one of the images, with the border of a warp. */
static size_t room_for(const gr_planes *first, const gr_float_passes *floats)
{
    size_t most = first->area;
    for (const gr_plan *plan = floats->passes; plan < floats->passes + floats->pass_count; plan++) {
        const int64_t area = (plan->size[0] + 2 * GR_BORDER) * (plan->size[1] + 2 * GR_BORDER);
        most = (size_t)area > most ? (size_t)area : most;
    }
    return (most * (size_t)first->channels + GR_FLOAT_SLACK) * sizeof(float);
}

static bool warp(const gr_operation *op, bool in_32nds, const gr_floats *image, float *spare,
                 gr_scratch *scratch)
{
    const gr_value_format interleaved = {.channels = (size_t)image->channels};
    gr_float_warp w;
    if (!gr_start_float_warp(&w, op, in_32nds, image, spare, scratch))
        return false;
    for (int64_t y = 0; y < w.size[1]; y++)
        gr_kernels->store_values(gr_float_row(image, 0, y), image->area, image->width, interleaved,
                                 gr_warp_source_row(&w, y));
    gr_close_warp_source(&w);
    for (int64_t y = 0; y < w.size[1]; y++)
        gr_warp_float_row(&w, y, image->area, gr_float_row(image, 0, y));
    return true;
}

static bool operate(const gr_operation *op, bool warps_in_32nds, const gr_floats *image,
                    float *spare, gr_scratch *rows)
{
    switch (gr_kind_of_operation(op)) {
    case GR_OP_BLUR:
        return gr_blur_floats(op->values, image, spare, rows);
    case GR_OP_WARP:
        return !gr_warps(op) || warp(op, warps_in_32nds, image, spare, rows);
    default:
        gr_kernels->change_float_colour(op, image);
        return true;
    }
}

/* Where the pixels of an image of `area` go. */
typedef struct {
    const gr_float_passes *floats;
    const gr_output *output;
    uint8_t *out;
    size_t area;
} destination;

/* `part` holds the pixels from number `first` on. They go a stretch at a time, so that the
 * divisions overlap the wait for memory. */
static void rescale_and_store(const gr_floats *part, size_t first, const destination *to)
{
    const size_t channels = (size_t)part->channels, pitch = part->area;
    for (size_t done = 0; done < pitch; done += GR_STRETCH) {
        const size_t count = pitch - done < GR_STRETCH ? pitch - done : GR_STRETCH;
        float *values = part->values + done;
        for (size_t n = 0; n < to->floats->rescaling_count * channels; n++)
            gr_kernels->rescale(values + n % channels * pitch, count, to->floats->rescalings[n]);
        gr_store_values(values, pitch, to->area, first + done, count, to->output, to->out);
    }
}

static bool only_warps(const gr_float_passes *floats, size_t area)
{
    const bool has_one_step = floats->pass_count == 1 && floats->passes->operation_count == 1;
    return has_one_step && gr_changes_nothing(floats->passes, area) && gr_warps(floats->operations);
}

/* The usual rotation needs no planes of floats, for which the cache has no room beside its source.
 * `image` lends its memory to one row. */
static bool warp_levels(const gr_planes *levels, const gr_floats *image, float *spare,
                        const destination *to, gr_scratch *scratch)
{
    const gr_float_passes *floats = to->floats;
    const size_t width = image->width;
    const gr_floats row = {image->values, width, 1, width, image->channels};
    gr_output interleaved = floats->source;
    interleaved.planar = false;
    gr_float_warp w;
    if (!gr_start_float_warp(&w, floats->operations, floats->warps_in_32nds, image, spare, scratch))
        return false;
    for (size_t y = 0; y < image->height; y++)
        gr_store_rows(levels->levels + y * width, levels->area, width, 1, 0, 1, &interleaved,
                      (uint8_t *)gr_warp_source_row(&w, (int64_t)y));
    gr_close_warp_source(&w);
    for (size_t y = 0; y < image->height; y++) {
        gr_warp_float_row(&w, (int64_t)y, width, row.values);
        rescale_and_store(&row, y * width, to);
    }
    return true;
}

bool gr_render_floats(const gr_planes *levels, const gr_float_passes *floats,
                      const gr_output *output, uint8_t *out, gr_scratch *values, gr_scratch *rows)
{
    gr_sweep sweep;
    if (gr_find_sweep(levels, floats, &sweep))
        return gr_run_sweep(&sweep, levels, output, out, rows);
    const size_t room = room_for(levels, floats), sizes[] = {room, room};
    void *parts[2];
    if (!gr_reserve_parts(values, 2, sizes, parts))
        return false;
    gr_floats image = {parts[0], levels->width, levels->height, levels->area, levels->channels};
    float *spare = parts[1];
    const int64_t *size = floats->passes[floats->pass_count - 1].size;
    const destination to = {floats, output, out, (size_t)(size[0] * size[1])};
    if (only_warps(floats, image.area))
        return warp_levels(levels, &image, spare, &to, rows);
    gr_store_rows(levels->levels, image.area, image.width, image.height, 0, image.height,
                  &floats->source, parts[0]);
    const gr_operation *op = floats->operations;
    for (const gr_plan *plan = floats->passes; plan < floats->passes + floats->pass_count; plan++) {
        if (!gr_changes_nothing(plan, image.area)) {
            const gr_floats source = image;
            const size_t width = (size_t)plan->size[0], height = (size_t)plan->size[1];
            image = (gr_floats){spare, width, height, width * height, source.channels};
            spare = source.values;
            if (!gr_resample_floats(&source, plan, &image, rows))
                return false;
        }
        for (int64_t n = 0; n < plan->operation_count; n++)
            if (!operate(op++, floats->warps_in_32nds, &image, spare, rows))
                return false;
    }
    rescale_and_store(&image, 0, &to);
    return true;
}
