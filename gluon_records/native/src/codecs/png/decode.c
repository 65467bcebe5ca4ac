/* All the data is inflated, so that any damage is found. Only what a box needs is unfiltered. */
#include "decode.h"

#include "../../kernels/kernels.h"
#include "colours.h"
#include "variants.h"

#define IRREGULAR "it is damaged, or of a rare kind"
#define BEST_RATIO 1032      /* of any deflated data */
#define FLAT_RATIO 16        /* from which on an image has long runs */
#define DATA_SLACK (1 << 16) /* as in images/bombs.py */
#define STRIP 32             /* rows that are unfiltered at once, unless they are the result */

_Static_assert(GR_PNG_MARGIN >= GR_INFLATE_SLACK, "one margin serves inflating and unfiltering");

/* The pixels of one pass: each that lies a multiple of `spacing` from `start`, across and down. */
typedef struct {
    size_t start[2], spacing[2];
} grid;

static const grid all_pixels[] = {{{0, 0}, {1, 1}}};
static const grid adam7[] = {{{0, 0}, {8, 8}}, {{4, 0}, {8, 8}}, {{0, 4}, {4, 8}}, {{2, 0}, {4, 4}},
                             {{0, 2}, {2, 4}}, {{1, 0}, {2, 2}}, {{0, 1}, {1, 2}}};

/* A pass is stored like an image of its own. Its box is the part of that which is wanted. */
typedef struct {
    const grid *grid;
    size_t offset, stride, height; /* of its filtered rows */
    size_t left, right, top, bottom;
} pass;

typedef struct {
    gr_png png;
    gr_png_conversion conversion;
    pass passes[sizeof adam7 / sizeof *adam7];
    size_t pass_count, filtered_size;
    const uint8_t *filtered;
} decoder;

/* How many of a grid's columns, or rows, lie before `position`. */
static size_t count_before(const grid *g, int axis, size_t position)
{
    return (position + g->spacing[axis] - 1 - g->start[axis]) / g->spacing[axis];
}

static size_t bytes_for(const gr_png_header *header, size_t pixels)
{
    return (pixels * header->pixel_bits + 7) / 8;
}

/* Lists the passes that have pixels. False if their size is none that the data can have. */
static bool lay_out(decoder *d, gr_box box)
{
    const gr_png_header *header = &d->png.header;
    const grid *grids = header->is_interlaced ? adam7 : all_pixels;
    const size_t grid_count = header->is_interlaced ? sizeof adam7 / sizeof *adam7 : 1;
    uint64_t size = 0;
    d->pass_count = 0;
    for (const grid *g = grids; g < grids + grid_count; g++) {
        const size_t width = count_before(g, 0, header->width);
        const pass one = {
            .grid = g,
            .offset = (size_t)size,
            .stride = 1 + bytes_for(header, width),
            .height = count_before(g, 1, header->height),
            .left = count_before(g, 0, (size_t)box.x),
            .right = count_before(g, 0, (size_t)(box.x + box.width)),
            .top = count_before(g, 1, (size_t)box.y),
            .bottom = count_before(g, 1, (size_t)(box.y + box.height)),
        };
        if (width && one.height) {
            d->passes[d->pass_count++] = one;
            size += (uint64_t)one.stride * one.height;
        }
    }
    d->filtered_size = (size_t)size;
    const uint64_t data_size = d->png.data_size;
    const bool is_addressable = size < SIZE_MAX / 64;
    return is_addressable && size <= data_size * BEST_RATIO && data_size <= 2 * size + DATA_SLACK;
}

static int filter_of(const decoder *d, const pass *p, size_t row)
{
    return d->filtered[p->offset + row * p->stride];
}

static bool has_known_filters(const decoder *d)
{
    for (const pass *p = d->passes; p < d->passes + d->pass_count; p++)
        for (size_t row = 0; row < p->height; row++)
            if (filter_of(d, p, row) > GR_PNG_PAETH)
                return false;
    return true;
}

static bool inflate_data(decoder *d, gr_png_memory *memory, char *message)
{
    const size_t size = d->png.data_size, margins = 2 * GR_PNG_MARGIN;
    if (!gr_reserve(&memory->deflated, size + GR_INFLATE_SLACK) ||
        !gr_reserve(&memory->filtered, d->filtered_size + margins) ||
        !gr_reserve(&memory->inflater, gr_inflater_size))
        return gr_fail(message, GR_NO_MEMORY);
    uint8_t *filtered = memory->filtered.data + GR_PNG_MARGIN;
    d->filtered = filtered;
    gr_png_join_data(&d->png, memory->deflated.data);
    memset(memory->deflated.data + size, 0, GR_INFLATE_SLACK);
    const bool is_intact = gr_kernels->png->inflate(memory->deflated.data, size, filtered,
                                                    d->filtered_size, memory->inflater.data);
    return (is_intact && has_known_filters(d)) || gr_fail(message, IRREGULAR);
}

/* Makes room for `count` rows that reach to the right of a pass's box, below a row of zeros. */
static bool prepare_rows(const decoder *d, const pass *p, size_t count, gr_scratch *scratch,
                         gr_png_rows *rows)
{
    const size_t unit_size = bytes_for(&d->png.header, 1);
    const size_t unit_count = bytes_for(&d->png.header, p->right) / unit_size;
    const size_t stride = gr_round_up(unit_count * gr_png_step(unit_size), 32) + 2 * GR_PNG_MARGIN;
    if (!gr_reserve(scratch, (1 + count) * stride))
        return false;
    memset(scratch->data, 0, stride);
    for (size_t row = 1; row <= count; row++)
        memset(scratch->data + row * stride, 0, GR_PNG_MARGIN);
    *rows = (gr_png_rows){
        .out = scratch->data + stride + GR_PNG_MARGIN,
        .in_stride = p->stride,
        .out_stride = stride,
        .unit_size = unit_size,
        .unit_count = unit_count,
        .is_flat = d->filtered_size / FLAT_RATIO >= d->png.data_size,
    };
    return true;
}

static void unfilter(const decoder *d, const pass *p, size_t first, size_t count, gr_png_rows *rows)
{
    rows->in = d->filtered + p->offset + first * p->stride + 1;
    rows->count = count;
    gr_kernels->png->unfilter(rows);
}

/* Unfilters the next rows before `end`, and keeps the last as the one above those that follow. */
static void unfilter_strip(const decoder *d, const pass *p, size_t first, size_t end,
                           gr_png_rows *rows)
{
    unfilter(d, p, first, end - first < STRIP ? end - first : STRIP, rows);
    const uint8_t *last = rows->out + (rows->count - 1) * rows->out_stride;
    memcpy(rows->out - rows->out_stride, last, rows->out_stride - GR_PNG_MARGIN);
}

/* Finishes the row above a pass's box, starting from the last row that needs none above it. */
static void approach_box(const decoder *d, const pass *p, gr_png_rows *rows)
{
    size_t row = p->top;
    while (row && filter_of(d, p, row) > GR_PNG_SUB)
        row--;
    for (; row < p->top; row += rows->count)
        unfilter_strip(d, p, row, p->top, rows);
}

/* For an image whose unfiltered rows are the result. */
static bool unfilter_box(const decoder *d, gr_pixels *pixels, gr_decoder_memory *memory)
{
    const pass *p = d->passes;
    const size_t height = p->bottom - p->top;
    gr_png_rows rows;
    if (!prepare_rows(d, p, height > STRIP ? height : STRIP, &memory->pixels, &rows))
        return false;
    approach_box(d, p, &rows);
    unfilter(d, p, p->top, height, &rows);
    pixels->first = rows.out + p->left * pixels->format;
    pixels->stride = rows.out_stride;
    return true;
}

static bool convert_pass(const decoder *d, const pass *p, const gr_pixels *pixels, uint8_t *result,
                         gr_scratch *scratch)
{
    const grid *g = p->grid;
    gr_png_rows rows;
    if (!prepare_rows(d, p, STRIP, scratch, &rows))
        return false;
    approach_box(d, p, &rows);
    const size_t x = g->start[0] + p->left * g->spacing[0] - (size_t)pixels->box.x;
    for (size_t first = p->top; first < p->bottom; first += rows.count) {
        unfilter_strip(d, p, first, p->bottom, &rows);
        for (size_t row = 0; row < rows.count; row++) {
            const size_t y = g->start[1] + (first + row) * g->spacing[1] - (size_t)pixels->box.y;
            gr_png_convert(&d->conversion, rows.out + row * rows.out_stride, p->left,
                           p->right - p->left, result + y * pixels->stride + x * pixels->format,
                           g->spacing[0] * pixels->format);
        }
    }
    return true;
}

static bool convert_box(const decoder *d, gr_pixels *pixels, gr_decoder_memory *memory)
{
    pixels->stride = (size_t)pixels->box.width * pixels->format;
    if (!gr_reserve(&memory->pixels, (size_t)pixels->box.height * pixels->stride + GR_SLACK))
        return false;
    pixels->first = memory->pixels.data;
    for (const pass *p = d->passes; p < d->passes + d->pass_count; p++) {
        const bool is_in_box = p->left < p->right && p->top < p->bottom;
        if (is_in_box && !convert_pass(d, p, pixels, memory->pixels.data, &memory->png.strip))
            return false;
    }
    return true;
}

static bool holds_box(const gr_encoded *image, gr_box box)
{
    return box.x >= 0 && box.y >= 0 && box.width > 0 && box.height > 0 &&
           box.width <= image->width - box.x && box.height <= image->height - box.y;
}

bool gr_png_decode(const gr_encoded *image, gr_pixels *pixels, gr_decoder_memory *memory,
                   char *message)
{
    decoder d;
    const gr_png_header *header = &d.png.header;
    memory->only_warned = false;
    if (!gr_png_read_chunks(image, &d.png))
        return gr_fail(message, IRREGULAR);
    if ((int64_t)header->width != image->width || (int64_t)header->height != image->height)
        return gr_fail(message, "its header gives two sizes");
    if (pixels->reduction != 1 || !holds_box(image, pixels->box))
        return gr_fail(message, "the crop lies outside the image");
    if (!gr_png_choose_conversion(&d.png, pixels->format, image->is_mask, &d.conversion) ||
        !lay_out(&d, pixels->box))
        return gr_fail(message, IRREGULAR);
    if (!inflate_data(&d, &memory->png, message))
        return false;
    const bool is_direct = d.conversion.changes_nothing && !header->is_interlaced;
    const bool done =
        is_direct ? unfilter_box(&d, pixels, memory) : convert_box(&d, pixels, memory);
    return done || gr_fail(message, GR_NO_MEMORY);
}
