/* Reading the blocks of a window of MCUs, for reconstruct.c or for libjpeg. */
#ifndef GR_WINDOW_H
#define GR_WINDOW_H

#include "seek_points.h"

/* It is kept from one image to the next. */
typedef struct gr_window_reader {
    gr_scan scan;
    gr_grid grid;
    gr_box window;
    const gr_seek_points *points; /* or NULL */
    int64_t row, column; /* of the next MCU to read, within the window */
    JBLOCK blocks[GR_LANES_MOST_BLOCKS];
    size_t used, held; /* of those; the rest are zeros */
} gr_window_reader;

/* Or NULL, for lack of memory. */
gr_window_reader *gr_new_window_reader(void);
void gr_free_window_reader(gr_window_reader *reader);

/* Call it after gr_scan_begin. */
void gr_open_window(gr_window_reader *reader, const gr_grid *grid, gr_box window,
                    const gr_seek_points *points);

/* Reads as much of the window's current row as `blocks` holds. Returns the number of MCUs. */
size_t gr_read_run(gr_window_reader *reader);

/* Has libjpeg take its blocks from the open window, and not from its own Huffman decoder. */
void gr_serve_window(gr_window_reader *reader);

#endif
