/* The MCUs of an image, and the window of them that a crop needs. */
#ifndef GR_GRID_H
#define GR_GRID_H

#include "../../pixels.h"
#include "library.h"

static inline int64_t gr_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t gr_least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

typedef struct {
    int64_t width, height, mcu_width, mcu_height; /* in pixels */
    int64_t columns, rows;
} gr_grid;

gr_grid gr_grid_of(j_decompress_ptr info);

/* The MCUs that are needed for `pixels`. */
gr_box gr_window_of(const gr_grid *grid, const gr_pixels *pixels);

/* Tells libjpeg that the window is the whole image, so that it never hears of the MCUs around it.
 * Call it before jpeg_start_decompress. */
void gr_shrink_to_window(j_decompress_ptr info, const gr_grid *grid, gr_box window);

#endif
