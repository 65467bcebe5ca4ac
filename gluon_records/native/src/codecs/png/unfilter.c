#include "unfilter.h"

#include "../../platform/compiler.h"

#define RUN 8 /* bytes that are compared at once */

/* Whichever of the three is nearest to left + above - corner, in a form that needs no branch. */
GR_INLINE int paeth(int left, int above, int corner)
{
    const int low = left < above ? left : above, high = left < above ? above : left;
    const int threshold = 3 * corner - left - above;
    const int unless_high = high <= threshold ? low : corner;
    return threshold <= low ? high : unless_high;
}

GR_INLINE int predicted(int filter, int left, int above, int corner)
{
    switch (filter) {
    case GR_PNG_SUB:
        return left;
    case GR_PNG_UP:
        return above;
    case GR_PNG_AVERAGE:
        return (left + above) >> 1;
    case GR_PNG_PAETH:
        return paeth(left, above, corner);
    default:
        return 0;
    }
}

/* `filter` and `size` are constants wherever this is inlined. */
GR_INLINE void undo(int filter, size_t size, const uint8_t *restrict in,
                    const uint8_t *restrict above, uint8_t *restrict out, size_t count)
{
    const size_t step = gr_png_step(size);
    uint8_t left[8], corner[8];
    memcpy(left, out - step, size);
    memcpy(corner, above - step, size);
    for (size_t x = 0; x < count; x++, in += size, above += step, out += step)
        for (size_t i = 0; i < size; i++) {
            left[i] = (uint8_t)(in[i] + predicted(filter, left[i], above[i], corner[i]));
            corner[i] = above[i];
            out[i] = left[i];
        }
}

GR_INLINE uint64_t run_at(const uint8_t *bytes)
{
    uint64_t run;
    memcpy(&run, bytes, sizeof run);
    return run;
}

/* Paeth's filter, for units of one byte. Where nothing is added, it copies the row above once it
 * has met that, and under a level stretch it repeats the byte to the left. */
static void undo_flat_paeth(const uint8_t *in, const uint8_t *above, uint8_t *out, size_t count)
{
    for (size_t x = 0; x < count; x += RUN) {
        const bool adds_nothing = !run_at(in + x);
        const uint8_t *corner = above + x - 1, *left = out + x - 1;
        if (adds_nothing && *left == *corner)
            memcpy(out + x, above + x, RUN);
        else if (adds_nothing && run_at(corner) == run_at(above + x))
            memset(out + x, *left, RUN);
        else
            undo(GR_PNG_PAETH, 1, in + x, above + x, out + x, RUN);
    }
}

GR_INLINE void undo_row(const gr_png_rows *rows, size_t row, size_t size)
{
    const uint8_t *in = rows->in + row * rows->in_stride;
    uint8_t *out = rows->out + row * rows->out_stride;
    const uint8_t *above = out - rows->out_stride;
    const size_t count = rows->unit_count;
    const int filter = in[-1];
    if (filter == GR_PNG_NONE)
        undo(GR_PNG_NONE, size, in, above, out, count);
    else if (filter == GR_PNG_SUB)
        undo(GR_PNG_SUB, size, in, above, out, count);
    else if (filter == GR_PNG_UP)
        undo(GR_PNG_UP, size, in, above, out, count);
    else if (filter == GR_PNG_AVERAGE)
        undo(GR_PNG_AVERAGE, size, in, above, out, count);
    else if (size == 1 && rows->is_flat)
        undo_flat_paeth(in, above, out, count);
    else
        undo(GR_PNG_PAETH, size, in, above, out, count);
}

void gr_png_unfilter_row(const gr_png_rows *rows, size_t row)
{
    if (rows->unit_size == 1)
        undo_row(rows, row, 1);
    else if (rows->unit_size == 2)
        undo_row(rows, row, 2);
    else if (rows->unit_size == 3)
        undo_row(rows, row, 3);
    else if (rows->unit_size == 4)
        undo_row(rows, row, 4);
    else if (rows->unit_size == 6)
        undo_row(rows, row, 6);
    else
        undo_row(rows, row, 8);
}

void gr_png_unfilter(const gr_png_rows *rows)
{
    for (size_t row = 0; row < rows->count; row++)
        gr_png_unfilter_row(rows, row);
}
