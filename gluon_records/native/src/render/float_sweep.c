#include "float_sweep.h"

#include "../kernels/kernels.h"
#include "boxes.h"
#include "float_geometry.h"
#include "opencv_filters.h"

/* ---- Recognising the recipe ---- */

/* Whether the floats start as the very levels. */
static bool only_casts(const gr_output *source)
{
    const float *table = (const float *)source->table;
    for (int n = 0; n < 3 * 256; n++)
        if (table[n] != (float)(n % 256))
            return false;
    return true;
}

/* `map` has the rows of a gr_colour_map. */
static void multiply(const double matrix[9], double map[3][4])
{
    for (int column = 0; column < 4; column++) {
        const double red = map[0][column], green = map[1][column], blue = map[2][column];
        for (int c = 0; c < 3; c++) {
            const double *shares = matrix + 3 * c;
            map[c][column] = shares[0] * red + shares[1] * green + shares[2] * blue;
        }
    }
}

/* Makes `map` of the first pass's operations, if they are affine and no others follow. Without a
 * matrix among them, the passes are left to code that rounds as NumPy does. */
static bool find_map(const gr_float_passes *floats, double map[3][4])
{
    bool has_matrix = false;
    for (size_t n = 0; n < floats->operation_count; n++) {
        const gr_operation *op = floats->operations + n;
        const bool is_in_first_pass = (int64_t)n < floats->passes->operation_count;
        if (op->kind == GR_COLOUR_MATRIX && is_in_first_pass) {
            multiply(op->values, map);
            has_matrix = true;
        } else if (op->kind == GR_SHIFT && is_in_first_pass)
            for (int c = 0; c < 3; c++)
                map[c][3] += op->values[c];
        else if (op->kind != GR_KEEP)
            return false;
    }
    return has_matrix;
}

/* After the first pass there may be one that crops and pads, and then must be one that resizes. */
static bool find_geometry(const gr_planes *levels, const gr_float_passes *floats, gr_sweep *sweep)
{
    const gr_plan *busy[2];
    size_t count = 0;
    if (!gr_changes_nothing(floats->passes, levels->area))
        return false;
    for (size_t n = 1; n < floats->pass_count; n++) {
        const gr_plan *plan = floats->passes + n;
        if (gr_changes_nothing(plan, gr_box_area(gr_whole_box(plan[-1].size))))
            continue;
        if (count == 2)
            return false;
        busy[count++] = plan;
    }
    if (!count || gr_is_padded(busy[count - 1]) || (count == 2 && !gr_only_frames(busy[0], 1)))
        return false;
    const gr_plan *frame = count == 2 ? busy[0] : floats->passes;
    sweep->resize = busy[count - 1];
    sweep->placed =
        (gr_box){frame->margin[0], frame->margin[1], frame->keep_size[0], frame->keep_size[1]};
    sweep->left = frame->source_start[0] + frame->keep_start[0];
    sweep->top = frame->source_start[1] + frame->keep_start[1];
    for (int c = 0; c < 3; c++)
        sweep->fill[c] = (float)gr_fill_of(frame, c);
    return true;
}

bool gr_find_sweep(const gr_planes *levels, const gr_float_passes *floats, gr_sweep *sweep)
{
    double map[3][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}};
    if (levels->channels != 3 || !find_map(floats, map) || !find_geometry(levels, floats, sweep) ||
        !only_casts(&floats->source))
        return false;
    for (size_t n = 0; n < 3 * floats->rescaling_count; n++) {
        const gr_rescaling rescaling = floats->rescalings[n];
        const size_t c = n % 3;
        sweep->fill[c] = (sweep->fill[c] - rescaling.mean) / rescaling.deviation;
        map[c][3] -= rescaling.mean;
        for (int column = 0; column < 4; column++)
            map[c][column] /= rescaling.deviation;
    }
    for (int c = 0; c < 3; c++)
        for (int column = 0; column < 4; column++)
            sweep->map.rows[c][column] = (float)map[c][column];
    return true;
}

/* ---- Running it ---- */

/* The last few rows of the canvas, resized across. Row y has the slot y % `slot_count`. */
typedef struct {
    const gr_sweep *sweep;
    const gr_planes *levels;
    gr_box seen;            /* the part of the canvas that is read, and is not padding */
    float *pixels;          /* RGBX: the columns of one row that are read */
    int64_t first_column;   /* of those */
    gr_float_filter across; /* only of the results that read the seen columns */
    size_t first_result, width, slot_count;
    int64_t *held;
    float *slots;   /* each has a plane for each channel */
    float *padding; /* the same for any row of padding */
} resized_rows;

static bool overlaps(gr_span span, int64_t start, int64_t size)
{
    return size > 0 && span.lowest < start + size && start < span.lowest + span.size;
}

/* `across` counts from the first column that is read. */
static void leave_out_padding(resized_rows *r, gr_float_filter across)
{
    const int64_t left = r->seen.x - r->first_column;
    ptrdiff_t first = 0, end = across.count;
    while (first < end && !overlaps(gr_taps_of(&across, first), left, r->seen.width))
        first++;
    while (first < end && !overlaps(gr_taps_of(&across, end - 1), left, r->seen.width))
        end--;
    r->first_result = (size_t)first;
    r->across = (gr_float_filter){across.firsts + first, across.weights + first * across.taps,
                                  end - first, across.taps, across.step};
}

/* The padding is written once, and stays while the rest of a row is replaced. */
static void fill_rows(const resized_rows *r, size_t columns)
{
    const float *fill = r->sweep->fill, pixel[4] = {fill[0], fill[1], fill[2], 0};
    for (size_t x = 0; x <= columns; x++)
        memcpy(r->pixels + 4 * x, pixel, sizeof pixel);
    for (size_t plane = 0; plane < 3 * (r->slot_count + 1); plane++)
        gr_fill_floats(fill[plane % 3], r->width, r->slots + plane * r->width);
}

static const float *resized_row(const resized_rows *r, int64_t y)
{
    if (y < r->seen.y || y >= r->seen.y + r->seen.height)
        return r->padding;
    const size_t slot = (size_t)y % r->slot_count;
    float *values = r->slots + slot * 3 * r->width;
    if (r->held[slot] == y)
        return values;
    r->held[slot] = y;
    const gr_sweep *s = r->sweep;
    const int64_t column = s->left + r->seen.x - s->placed.x, row = s->top + y - s->placed.y;
    gr_kernels->map_to_pixels(r->levels->levels + row * (int64_t)r->levels->width + column,
                              r->levels->area, (size_t)r->seen.width, &s->map,
                              r->pixels + 4 * (r->seen.x - r->first_column));
    gr_kernels->weigh_columns(r->pixels, GR_RGBX, &r->across, r->width, values + r->first_result);
    return values;
}

/* The result's row number `y`. It is made in `sums`, unless it is one of the resized rows. */
static const float *result_row(const resized_rows *r, const gr_float_filter *down, ptrdiff_t y,
                               const float **rows, float *sums)
{
    if (!overlaps(gr_taps_of(down, y), r->seen.y, r->seen.height))
        return r->padding;
    for (ptrdiff_t t = 0; t < down->taps; t++)
        rows[t] = resized_row(r, down->firsts[y] + t * down->step);
    if (down->taps == 1)
        return rows[0];
    const gr_weighted_rows weighted = {rows, NULL, down->weights + y * down->taps,
                                       (size_t)down->taps};
    gr_kernels->weigh_rows(weighted, 3 * r->width, sums);
    return sums;
}

bool gr_run_sweep(const gr_sweep *sweep, const gr_planes *levels, const gr_output *output,
                  uint8_t *out, gr_scratch *scratch)
{
    const gr_plan *plan = sweep->resize;
    const size_t width = (size_t)plan->size[0], height = (size_t)plan->size[1];
    const size_t row_size = 3 * width * sizeof(float);
    const size_t taps = (size_t)gr_pass_filter_taps(plan, 1);
    const size_t sizes[] = {gr_pass_filter_size(plan, 0), gr_pass_filter_size(plan, 1),
                            ((size_t)plan->source_size[0] + 1) * 4 * sizeof(float),
                            taps * sizeof(int64_t), (taps + 1) * row_size,
                            taps * sizeof(float *), row_size};
    void *parts[7];
    if (!gr_reserve_parts(scratch, 7, sizes, parts))
        return false;
    const gr_float_filter across = gr_pass_filter_of(plan, 0, parts[0]);
    const gr_float_filter down = gr_pass_filter_of(plan, 1, parts[1]);
    const gr_span columns = gr_rebase_filter(&across);
    const gr_box read = {columns.lowest, plan->source_start[1], columns.size, plan->source_size[1]};
    resized_rows rows = {.sweep = sweep,
                         .levels = levels,
                         .seen = gr_box_intersection(read, sweep->placed),
                         .pixels = parts[2],
                         .first_column = columns.lowest,
                         .width = width,
                         .slot_count = taps,
                         .held = memset(parts[3], 0xFF, sizes[3]),
                         .slots = parts[4],
                         .padding = (float *)parts[4] + taps * 3 * width};
    leave_out_padding(&rows, across);
    fill_rows(&rows, (size_t)columns.size);
    for (size_t y = 0; y < height; y++) {
        const float *values = result_row(&rows, &down, (ptrdiff_t)y, parts[5], parts[6]);
        gr_store_values(values, width, width * height, y * width, width, output, out);
    }
    return true;
}
