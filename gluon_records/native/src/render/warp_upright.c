#include "warp_upright.h"

#include <math.h>

#include "../kernels/kernels.h"
#include "columns.h"
#include "warp_map.h"

/* Up to this reduction, half a block of columns reads no more than GR_SLACK levels. */
#define MOST_STEP 4

bool gr_is_upright_warp(const gr_operation *op)
{
    const bool has_two_taps = op->kind == GR_AFFINE_NEAREST || op->kind == GR_AFFINE_BILINEAR;
    return has_two_taps && op->values[1] == 0 && op->values[2] == 0 &&
           fabs(op->values[0]) <= MOST_STEP;
}

/* Along one axis of the wanted box: the results that come from inside the image. */
typedef struct {
    int64_t first, count;
    int64_t position, step; /* of the first one's source, and from that to the next */
    int64_t last_pixel;     /* of the image */
    bool is_nearest;
} stretch;

static stretch stretch_of(const gr_operation *op, const int64_t size[2], gr_box wanted, int axis)
{
    int64_t map[2][3];
    if (!gr_map_of(op, size, map))
        return (stretch){0};
    const int64_t step = map[axis][1 + axis];
    const int64_t start = map[axis][0] + (axis ? wanted.y : wanted.x) * step;
    int64_t inside[2] = {0, axis ? wanted.height : wanted.width};
    gr_keep_inside(start, step, size[axis] * GR_ONE, inside);
    if (inside[0] >= inside[1])
        return (stretch){0};
    return (stretch){.first = inside[0],
                     .count = inside[1] - inside[0],
                     .position = start + inside[0] * step,
                     .step = step,
                     .last_pixel = size[axis] - 1,
                     .is_nearest = op->kind == GR_AFFINE_NEAREST};
}

/* Of the stretch's result number `i`. The weights add up to GR_PHASES, and the edge is repeated. */
static gr_tap tap_of(const stretch *s, int64_t i)
{
    const int64_t position = s->position + i * s->step;
    if (s->is_nearest)
        return (gr_tap){(int32_t)(position >> 32), (int32_t)(position >> 32), {GR_PHASES, 0}};
    /* From the middle of a pixel to the first tap, and to the nearest phase. */
    const int64_t shifted = position + GR_ONE / GR_PHASES / 2 - GR_ONE / 2;
    const int16_t phase = (int16_t)((uint32_t)shifted >> 22);
    return (gr_tap){(int32_t)gr_clamped(shifted >> 32, s->last_pixel),
                    (int32_t)gr_clamped((shifted >> 32) + (phase > 0), s->last_pixel),
                    {(int16_t)(GR_PHASES - phase), phase}};
}

/* The last even and the last odd row of the source, blended across. A tap's rows are neighbours. */
typedef struct {
    const gr_pixels *source;
    size_t channels;
    int64_t left;       /* the first column that is read */
    size_t span, pitch; /* how many are, and how far apart the planes of `split` lie */
    gr_columns columns;
    uint8_t *split;
    int16_t *blended;
    int32_t held[2];
} blended_rows;

/* A run of `columns.count` values for each channel. */
static const int16_t *blended_row(blended_rows *b, int32_t y)
{
    int16_t *values = b->blended + (size_t)(y & 1) * b->channels * b->columns.count;
    if (b->held[y & 1] == y)
        return values;
    b->held[y & 1] = y;
    const uint8_t *row = gr_pixel_at(b->source, b->left, y);
    if (b->source->plane_pitch) {
        gr_kernels->blend_columns(row, b->source->plane_pitch, b->channels, &b->columns, values);
        return values;
    }
    gr_kernels->split_row(row, b->span, false, b->source->format, b->pitch, b->split);
    gr_kernels->blend_columns(b->split, b->pitch, b->channels, &b->columns, values);
    return values;
}

/* Also sets `extra` to `extra_size` more bytes of the scratch. False if memory runs out. */
static bool start_rows(blended_rows *b, const gr_pixels *source, const stretch *across,
                       size_t extra_size, uint8_t **extra, gr_scratch *scratch)
{
    const gr_tap ends[2] = {tap_of(across, 0), tap_of(across, across->count - 1)};
    const bool is_reversed = across->step < 0;
    *b = (blended_rows){source, gr_channels_of(source->format), ends[is_reversed].first,
                        .held = {-1, -1}};
    b->span = (size_t)(ends[!is_reversed].second - b->left + 1);
    b->pitch = gr_round_up(b->span + GR_SLACK, 32);
    const int64_t reach = ((GR_HALF_BLOCK - 1) * llabs(across->step) + GR_ONE - 1) / GR_ONE + 1;
    const size_t count = gr_round_up((size_t)across->count, GR_BLOCK);
    b->columns = (gr_columns){.count = count, .windows = (size_t)reach / GR_BLOCK + 1};
    const size_t sizes[] = {count * sizeof(gr_tap), gr_columns_size(&b->columns),
                            b->channels * b->pitch, 2 * b->channels * count * sizeof(int16_t),
                            extra_size};
    void *parts[5];
    if (!gr_reserve_parts(scratch, 5, sizes, parts))
        return false;
    gr_tap *taps = memset(parts[0], 0, sizes[0]);
    for (int64_t i = 0; i < across->count; i++) {
        taps[i] = tap_of(across, i);
        taps[i].first -= (int32_t)b->left;
        taps[i].second -= (int32_t)b->left;
    }
    b->columns.taps = taps;
    gr_arrange_columns(&b->columns, parts[1]);
    b->split = parts[2];
    b->blended = parts[3];
    *extra = parts[4];
    return true;
}

static void fill_outside(const gr_operation *op, const stretch *across, const stretch *down,
                         const gr_planes *result)
{
    uint8_t *row = result->levels;
    for (int c = 0; c < result->channels; c++) {
        const uint8_t fill = gr_warp_fill(op, c);
        for (int64_t y = 0; y < (int64_t)result->height; y++, row += result->width) {
            const bool is_inside = y >= down->first && y < down->first + down->count;
            const size_t end = (size_t)(across->first + (is_inside ? across->count : 0));
            memset(row, fill, (size_t)across->first);
            memset(row + end, fill, result->width - end);
        }
    }
}

/* If `goes_aside`, the result is first made in the scratch, since it replaces its source. */
static bool warp(const gr_operation *op, const int64_t size[2], const gr_pixels *source,
                 gr_box wanted, uint8_t *planes, bool goes_aside, gr_scratch *scratch)
{
    const size_t width = (size_t)wanted.width, height = (size_t)wanted.height;
    const size_t channels = gr_channels_of(source->format), area = width * height;
    const stretch across = stretch_of(op, size, wanted, 0), down = stretch_of(op, size, wanted, 1);
    if (across.count && down.count) {
        blended_rows rows;
        uint8_t *aside;
        if (!start_rows(&rows, source, &across, goes_aside ? channels * area : 0, &aside, scratch))
            return false;
        uint8_t *out = (goes_aside ? aside : planes) + (size_t)down.first * width + across.first;
        for (int64_t y = 0; y < down.count; y++, out += width) {
            const gr_tap tap = tap_of(&down, y);
            const int16_t *upper = blended_row(&rows, tap.first);
            const int16_t *lower = blended_row(&rows, tap.second);
            for (size_t c = 0, at = 0; c < channels; c++, at += rows.columns.count)
                gr_kernels->blend_warped_rows(upper + at, lower + at, tap.weights[1],
                                              (size_t)across.count, out + c * area);
        }
        if (goes_aside)
            memcpy(planes, aside, channels * area);
    }
    fill_outside(op, &across, &down, &(gr_planes){planes, width, height, area, (int)channels});
    return true;
}

bool gr_warp_upright(const gr_operation *op, const int64_t size[2], const gr_pixels *source,
                     gr_box wanted, uint8_t *planes, gr_scratch *scratch)
{
    return warp(op, size, source, wanted, planes, false, scratch);
}

bool gr_warp_upright_in_place(const gr_operation *op, const int64_t size[2], gr_box held,
                              gr_box wanted, gr_planes *image, gr_scratch *scratch)
{
    const gr_pixels source = {.box = held,
                              .reduction = 1,
                              .format = image->channels == 1 ? GR_GREY : GR_RGBX,
                              .first = image->levels,
                              .stride = image->width,
                              .plane_pitch = image->area};
    const size_t width = (size_t)wanted.width, height = (size_t)wanted.height;
    *image = (gr_planes){image->levels, width, height, width * height, image->channels};
    return warp(op, size, &source, wanted, image->levels, true, scratch);
}
