#include "mix.h"

#include <string.h>

#include "../kernels/kernels.h"

/* So that both images' rows stay in the nearest cache. */
#define BAND_SIZE (8 << 10)

static void swap(uint8_t *restrict first, uint8_t *restrict second, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const uint8_t kept = first[i];
        first[i] = second[i];
        second[i] = kept;
    }
}

/* The part of `box` that lies in `band`, which is all that the two images hold. */
static void swap_box(gr_box box, gr_box band, const gr_output *output, uint8_t *const images[2])
{
    const int64_t planes = output->planar ? output->channels : 1;
    const size_t step = output->item_size * (size_t)(output->channels / planes);
    for (int64_t y = 0; y < band.height; y++)
        for (int64_t plane = 0; plane < planes; plane++) {
            const size_t at = (size_t)((plane * band.height + y) * band.width + box.x) * step;
            if (band.y + y >= box.y && band.y + y < box.y + box.height)
                swap(images[0] + at, images[1] + at, (size_t)box.width * step);
        }
}

bool gr_can_lay_over(const gr_overlay *first)
{
    for (const gr_overlay *overlay = first; overlay; overlay = overlay->next)
        if (overlay->blends && !overlay->view->output.can_blend)
            return false;
    return true;
}

/* `share` of `own`, and the rest of `other`. Each has `size` bytes, and `out` may be `own`. */
static void blend(const void *own, const void *other, size_t size, double share,
                  const gr_output *output, void *out)
{
    if (output->item_size == sizeof(float))
        gr_kernels->blend_values(own, other, size / sizeof(float), share, output->past_cache, out);
    else
        gr_kernels->blend_halves(own, other, size / 2, share, output->rounds_products, out);
}

void gr_lay_over(const gr_overlay *overlay)
{
    const gr_output *output = &overlay->view->output;
    const int64_t planes = output->planar ? output->channels : 1;
    const size_t step = output->item_size * (size_t)(output->channels / planes);
    const int64_t *from = gr_size_of(overlay->view), *to = overlay->out_size;
    const gr_box box = overlay->box;
    const size_t row_size = (size_t)box.width * step;
    for (int64_t plane = 0; plane < planes; plane++)
        for (int64_t y = 0; y < box.height; y++) {
            const int64_t source_row = plane * from[1] + overlay->top + y;
            const int64_t source_pixel = source_row * from[0] + overlay->left;
            const int64_t target_pixel = (plane * to[1] + box.y + y) * to[0] + box.x;
            const uint8_t *source = overlay->view->out + (size_t)source_pixel * step;
            uint8_t *target = overlay->out + (size_t)target_pixel * step;
            if (overlay->blends)
                blend(target, source, row_size, overlay->kept, output, target);
            else
                memcpy(target, source, row_size);
        }
}

/* Whether it lays part of `from` over the same part of `to`. A blend has to take all. */
static bool mixes_into(const gr_overlay *overlay, const gr_view *from, const gr_view *to)
{
    const gr_box box = overlay->box;
    const bool stays_in_place = overlay->left == box.x && overlay->top == box.y;
    const bool is_whole = box.width == gr_size_of(to)[0] && box.height == gr_size_of(to)[1];
    return overlay->view == from && overlay->out == to->out && stays_in_place &&
           (is_whole || !overlay->blends);
}

bool gr_mix_each_other(const gr_view *one, const gr_view *other, const gr_overlay *first)
{
    const gr_overlay *second = first->next;
    if (!second || second->next || one->floats.pass_count)
        return false;
    const bool views_are_alike = one->plan_number == other->plan_number &&
                                 !memcmp(gr_size_of(one), gr_size_of(other), 2 * sizeof(int64_t));
    const bool overlays_are_alike = first->blends == second->blends &&
                                    first->kept == second->kept &&
                                    !memcmp(&first->box, &second->box, sizeof(gr_box));
    const bool cross = (mixes_into(first, other, one) && mixes_into(second, one, other)) ||
                       (mixes_into(first, one, other) && mixes_into(second, other, one));
    return views_are_alike && overlays_are_alike && cross;
}

static bool erases(const gr_erasure *erasure, gr_box band)
{
    for (size_t n = 0; n < erasure->count; n++) {
        const gr_erased_box *box = erasure->boxes + n;
        if (box->y < band.y + band.height && box->y + box->height > band.y)
            return true;
    }
    return false;
}

/* Where nothing is erased, a box is swapped as levels, and needs no copy of the values. */
static void swap_levels(uint8_t *levels, gr_box box, gr_box band, size_t height,
                        const gr_view *const pair[2])
{
    const gr_view *view = pair[0];
    const gr_output plane = {.channels = 1, .item_size = 1};
    const size_t width = (size_t)band.width, area = width * height, y = (size_t)band.y;
    const size_t channels = (size_t)view->output.channels;
    uint8_t *rows[2] = {levels + y * width, levels + y * width + channels * area};
    for (size_t c = 0; c < channels; c++)
        swap_box(box, band, &plane, (uint8_t *[]){rows[0] + c * area, rows[1] + c * area});
    for (int side = 0; side < 2; side++)
        gr_store_rows(rows[side], area, width, height, y, (size_t)band.height, &view->output,
                      pair[side]->out);
}

bool gr_store_mixed(uint8_t *levels, const gr_overlay *mix, const gr_view *const pair[2],
                    gr_scratch *scratch)
{
    const gr_view *view = pair[0];
    const int64_t *size = gr_size_of(view);
    const bool swaps = !mix->blends;
    const size_t width = (size_t)size[0], height = (size_t)size[1], area = width * height;
    const size_t channels = (size_t)view->output.channels,
                 planes = view->output.planar ? channels : 1;
    const size_t row_size = view->image_size / height, most_rows = (BAND_SIZE / row_size | 1) + 1;
    if (!gr_reserve(scratch, 2 * most_rows * row_size))
        return false;
    uint8_t *const bands[2] = {scratch->data, scratch->data + most_rows * row_size};
    gr_output cached = view->output;
    cached.past_cache = false;
    for (size_t y = 0; y < height; y += most_rows) {
        const size_t rows = height - y < most_rows ? height - y : most_rows;
        const gr_box band = {0, (int64_t)y, size[0], (int64_t)rows};
        const bool is_erased = erases(&pair[0]->erasure, band) || erases(&pair[1]->erasure, band);
        if (swaps && !is_erased) {
            swap_levels(levels, mix->box, band, height, pair);
            continue;
        }
        for (size_t side = 0; side < 2; side++) {
            gr_store_rows(levels + side * channels * area + y * width, area, width, rows, 0, rows,
                          &cached, bands[side]);
            gr_erase(&pair[side]->erasure, band, &cached, bands[side]);
        }
        if (swaps)
            swap_box(mix->box, band, &cached, bands);
        for (size_t part = 0, part_size = rows * row_size / planes; part < 2 * planes; part++) {
            const size_t side = part / planes, plane = part % planes, at = plane * part_size;
            uint8_t *out = pair[side]->out + (plane * height + y) * (row_size / planes);
            if (swaps)
                memcpy(out, bands[side] + at, part_size);
            else
                blend(bands[side] + at, bands[!side] + at, part_size, mix->kept, &view->output,
                      out);
        }
    }
    gr_finish_stores();
    return true;
}
