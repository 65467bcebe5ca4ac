/* Places all over a baseline scan from which it can be decoded, so that a patch of a large image
 * costs about what the patch does. */
#ifndef GR_SEEK_POINTS_H
#define GR_SEEK_POINTS_H

#include "grid.h"
#include "scan.h"

/* It holds no pointer, and can be copied to memory that processes share. */
typedef struct gr_seek_points {
    gr_grid grid;
    size_t scan_start, scan_size; /* in bytes of the JPEG */
    gr_seek_point points[];       /* evenly along each row of MCUs, and then one at the end */
} gr_seek_points;

size_t gr_seek_points_size(const gr_grid *grid);

/* Reads all of a scan that has just been begun. `points` has its grid and the scan's start. */
void gr_learn_seek_points(gr_scan *scan, gr_seek_points *points);

/* The bytes of the JPEG from `*start` to `*end` are all that a row of MCUs needs. */
void gr_bytes_of_row(const gr_seek_points *points, int64_t row, size_t *start, size_t *end);

/* Goes to an MCU, from which `count` can then be read. */
void gr_seek(gr_scan *scan, const gr_seek_points *points, int64_t row, int64_t column,
             int64_t count);

#endif
