/* Undoing the filters of a PNG's rows. */
#ifndef GR_PNG_UNFILTER_H
#define GR_PNG_UNFILTER_H

#include "../../buffers.h"

/* The byte before each row. It says how a byte is predicted from those left of it and above it. */
enum { GR_PNG_NONE, GR_PNG_SUB, GR_PNG_UP, GR_PNG_AVERAGE, GR_PNG_PAETH };

/* A kernel may read this many bytes before and after each row of `in` and of `out`, and write
 * those of `out`. Before a row they are zeros, and stay so. */
#define GR_PNG_MARGIN 32

/* Some rows. A *unit* is the bytes of one pixel, or one byte if that holds several pixels. */
typedef struct {
    const uint8_t *in; /* the first row's first unit, which follows its filter */
    uint8_t *out;      /* the row above the first lies before this, and is finished */
    size_t in_stride, out_stride;
    size_t unit_size, unit_count, count;
    bool is_flat; /* whether most bytes are as predicted, as in a mask or a screenshot */
} gr_png_rows;

/* The room for a unit in `out`. RGB becomes RGBX, whose fourth byte has no meaning. */
static inline size_t gr_png_step(size_t unit_size)
{
    return unit_size == 3 ? 4 : unit_size;
}

typedef void gr_png_unfilterer(const gr_png_rows *rows);
gr_png_unfilterer gr_png_unfilter, gr_png_unfilter_avx2;

/* The portable kernel for one of the rows. */
void gr_png_unfilter_row(const gr_png_rows *rows, size_t row);

#endif
