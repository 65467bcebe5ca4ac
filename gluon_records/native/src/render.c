#include "render.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "antialias.h"
#include "kernels.h"

#define MAX_EDGE (1 << 24)

/* Two source positions, first <= second, and their weights. Padding has no weight. */
typedef struct {
    int32_t first, second;
    int16_t weights[2];
} tap;

static bool within(int64_t start, int64_t size, int64_t limit)
{
    return start >= 0 && size >= 0 && start <= limit && size <= limit - start;
}

static bool axis_is_sound(const gr_axis *a)
{
    return a->source_size > 0 && within(a->source_start, a->source_size, MAX_EDGE) &&
           a->scaled_size > 0 && a->size > 0 &&
           a->size <= MAX_EDGE && within(a->keep_start, a->keep_size, a->scaled_size) &&
           within(a->margin, a->keep_size, a->size);
}

bool gr_plan_fits(const gr_plan *plan, const gr_output *output, size_t out_size)
{
    const int64_t reduction = plan->x.reduction;
    return (reduction == 1 || reduction == 2 || reduction == 4 || reduction == 8) &&
           plan->y.reduction == reduction && axis_is_sound(&plan->x) && axis_is_sound(&plan->y) &&
           (uint64_t)(plan->x.size * plan->y.size * output->channels) * output->item_size ==
               out_size;
}

gr_window gr_window_of(const gr_axis *a)
{
    const int64_t by = a->reduction, end = a->source_start + a->source_size;
    const int64_t first = a->source_start / by, after = (end + by - 1) / by;
    const int64_t lead = a->source_flip ? after * by - end : a->source_start - first * by;
    return (gr_window){first, after - first, (double)lead / (double)by,
                       (double)a->source_size / (double)by};
}

static int64_t clamp(int64_t value, int64_t last)
{
    return value < 0 ? 0 : value > last ? last : value;
}

/* Fills `a->size` taps, counted from the first source position that they use.
 * That position and the span of those used go to `start` and `span`. */
static void find_taps(const gr_axis *a, tap *taps, int64_t *start, int64_t *span)
{
    const gr_window window = gr_window_of(a);
    const double scale = 1.0 / ((double)a->scaled_size / window.extent);
    const int64_t last = window.size - 1;
    int64_t lowest = last, highest = 0;
    tap *kept = taps + a->margin;
    memset(taps, 0, (size_t)a->size * sizeof *taps);
    for (int64_t i = 0; i < a->keep_size; i++) {
        int64_t scaled = a->keep_start + (a->flip ? a->keep_size - 1 - i : i);
        float centre = (float)(((double)scaled + 0.5) * scale - 0.5 + window.origin);
        float below = floorf(centre);
        int64_t near = clamp((int64_t)below, last), far = clamp((int64_t)below + 1, last);
        int16_t near_weight = (int16_t)lrintf((1.f - (centre - below)) * GR_WEIGHT_ONE);
        int16_t far_weight = (int16_t)lrintf((centre - below) * GR_WEIGHT_ONE);
        if (far_weight == 0)
            far = near;
        kept[i] =
            a->source_flip
                ? (tap){(int32_t)(last - far), (int32_t)(last - near), {far_weight, near_weight}}
                : (tap){(int32_t)near, (int32_t)far, {near_weight, far_weight}};
        lowest = kept[i].first < lowest ? kept[i].first : lowest;
        highest = kept[i].second > highest ? kept[i].second : highest;
    }
    for (int64_t i = 0; i < a->keep_size; i++) {
        kept[i].first -= (int32_t)lowest;
        kept[i].second -= (int32_t)lowest;
    }
    *start = window.start + lowest;
    *span = highest >= lowest ? highest - lowest + 1 : 1;
}

static void fill_columns(const tap *taps, size_t width, gr_format format, gr_columns *columns)
{
    for (size_t x = 0; x < columns->count; x++) {
        tap t = x < width ? taps[x] : (tap){0, 0, {0, 0}};
        bool single = t.first == t.second;
        columns->offsets[x] = t.first * (int32_t)format;
        columns->weights[2 * x] = (int16_t)(t.weights[0] + (single ? t.weights[1] : 0));
        columns->weights[2 * x + 1] = single ? 0 : t.weights[1];
    }
}

static bool only_moves(const gr_axis *a)
{
    return a->scaled_size == a->source_size && a->keep_size == a->size && !a->source_flip &&
           a->reduction == 1;
}

static bool render_moved(const uint8_t *data, size_t size, const gr_plan *plan,
                         const gr_output *output, uint8_t *out, gr_workspace *workspace,
                         char *message)
{
    const gr_box box = {plan->x.source_start + plan->x.keep_start,
                        plan->y.source_start + plan->y.keep_start, plan->x.size, plan->y.size};
    const size_t width = (size_t)box.width, height = (size_t)box.height;
    const int channels = output->channels;
    const bool as_decoded = !output->table && !output->planar && !plan->x.flip;
    const gr_format format = channels == 1 ? GR_GREY : as_decoded ? GR_RGB : GR_RGBX;
    gr_pixels pixels;
    if (!gr_reserve(&workspace->rows, width * channels))
        return gr_out_of_memory(message);
    if (!gr_jpeg_decode(data, size, box, 1, format, &workspace->decoder, &pixels, message))
        return false;
    for (size_t y = 0; y < height; y++) {
        const uint8_t *row = pixels.first + (plan->y.flip ? height - 1 - y : y) * pixels.stride;
        if (as_decoded) {
            memcpy(out + y * width * channels, row, width * channels);
            continue;
        }
        gr_split_row(row, width, plan->x.flip, channels, width, workspace->rows.data);
        gr_store_row(workspace->rows.data, width, width, height, y, output, out);
    }
    return true;
}

void gr_release_workspace(gr_workspace *workspace)
{
    gr_release(&workspace->decoder);
    free(workspace->record.data);
    free(workspace->rows.data);
    free(workspace->planes.data);
    *workspace = (gr_workspace){.rows = {NULL, 0}};
}

bool gr_out_of_memory(char *message)
{
    snprintf(message, GR_MESSAGE_SIZE, "there is not enough memory to resize it");
    return false;
}

static bool render_bilinear(const uint8_t *data, size_t size, const gr_plan *plan,
                            const gr_output *output, uint8_t *out, gr_workspace *workspace,
                            char *message)
{
    if (only_moves(&plan->x) && only_moves(&plan->y))
        return render_moved(data, size, plan, output, out, workspace, message);
    const int channels = output->channels;
    const gr_format format = channels == 1 ? GR_GREY : GR_RGBX;
    const size_t width = (size_t)plan->x.size, height = (size_t)plan->y.size;
    const size_t pitch = (width + GR_LANES - 1) / GR_LANES * GR_LANES, values = pitch * channels;
    if (!gr_reserve(&workspace->rows, (width + height) * sizeof(tap) + 8 * pitch + 5 * values))
        return gr_out_of_memory(message);
    tap *x_taps = (tap *)workspace->rows.data, *y_taps = x_taps + width;
    gr_columns columns = {.offsets = (int32_t *)(y_taps + height), .count = pitch};
    columns.weights = (int16_t *)(columns.offsets + pitch);
    int16_t *blended = columns.weights + 2 * pitch;
    uint8_t *levels = (uint8_t *)(blended + 2 * values);

    gr_box box;
    gr_pixels pixels;
    find_taps(&plan->x, x_taps, &box.x, &box.width);
    find_taps(&plan->y, y_taps, &box.y, &box.height);
    fill_columns(x_taps, width, format, &columns);
    if (!gr_jpeg_decode(data, size, box, (int)plan->x.reduction, format, &workspace->decoder,
                        &pixels, message))
        return false;

    /* A tap's rows are neighbours, so one slot for even and one for odd rows holds both. */
    int32_t held[2] = {-1, -1};
    for (size_t y = 0; y < height; y++) {
        const int32_t rows[2] = {y_taps[y].first, y_taps[y].second};
        for (int i = 0; i < 2; i++)
            if (held[rows[i] & 1] != rows[i]) {
                held[rows[i] & 1] = rows[i];
                gr_blend_columns(pixels.first + (size_t)rows[i] * pixels.stride, &columns,
                                 channels, blended + (size_t)(rows[i] & 1) * values);
            }
        gr_blend_rows(blended + (size_t)(rows[0] & 1) * values,
                      blended + (size_t)(rows[1] & 1) * values, y_taps[y].weights, values, levels);
        gr_store_row(levels, pitch, width, height, y, output, out);
    }
    return true;
}

static void fill_padding(const gr_plan *plan, int channels, uint8_t *planes)
{
    const gr_axis *x = &plan->x, *y = &plan->y;
    for (int64_t row = 0; row < channels * y->size; row++, planes += x->size) {
        const int64_t down = row % y->size - y->margin;
        const int64_t kept = down >= 0 && down < y->keep_size ? x->keep_size : 0;
        memset(planes, (uint8_t)x->fill, (size_t)x->margin);
        memset(planes + x->margin + kept, (uint8_t)x->fill, (size_t)(x->size - x->margin - kept));
    }
}

bool gr_render(const uint8_t *data, size_t size, const gr_plan *plan, const gr_tone *tones,
               size_t tone_count, const gr_output *output, uint8_t *out, gr_workspace *workspace,
               char *message)
{
    const int channels = output->channels;
    if (!tone_count && !plan->x.antialias && !plan->x.fill)
        return render_bilinear(data, size, plan, output, out, workspace, message);
    /* Contrast needs the whole image's mean, so these go through an image of levels. */
    const size_t width = (size_t)plan->x.size, area = width * (size_t)plan->y.size;
    if (!gr_reserve(&workspace->planes, area * channels))
        return gr_out_of_memory(message);
    uint8_t *planes = workspace->planes.data;
    const gr_output levels = {.channels = channels, .planar = true, .item_size = 1};
    if (plan->x.antialias
            ? !gr_render_antialiased(data, size, plan, channels, planes, workspace, message)
            : !render_bilinear(data, size, plan, &levels, planes, workspace, message))
        return false;
    fill_padding(plan, channels, planes);
    gr_apply_tones(tones, tone_count, planes, area, channels);
    for (size_t y = 0; y < (size_t)plan->y.size; y++)
        gr_store_row(planes + y * width, area, width, (size_t)plan->y.size, y, output, out);
    return true;
}
