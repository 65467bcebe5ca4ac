/* Feeding libjpeg a window of MCUs, in the place of its own Huffman decoder. Where idct.c can take
 * the blocks, libjpeg is left only the upsampling and the colours. */
#ifndef GR_WINDOW_H
#define GR_WINDOW_H

#include "seek_points.h"

/* It is kept from one image to the next. */
typedef struct {
    gr_scan scan;
    gr_grid grid;
    gr_box window;
    const gr_seek_points *points; /* or NULL */
    int64_t row, column; /* of the next MCU to read, within the window */
    JBLOCK blocks[GR_LANES_MOST_BLOCKS];
    size_t used, held; /* of those; the rest are zeros */
    JCOEF quantisation[MAX_COMPS_IN_SCAN][DCTSIZE2];
    bool overflowed; /* whether idct.c has met blocks that it cannot take */
} gr_window_reader;

/* Or NULL, for lack of memory. */
gr_window_reader *gr_new_window_reader(void);
void gr_free_window_reader(gr_window_reader *reader);

/* Call it after gr_scan_begin. */
void gr_serve_window(gr_window_reader *reader, const gr_grid *grid, gr_box window,
                     const gr_seek_points *points, bool own_idct);

#endif
