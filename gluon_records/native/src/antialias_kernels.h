/* Weighted sums in float32, for two rows of the result at once. Each product and each sum is
 * rounded by itself, in the order of the taps, as in images/resampling.py. */
#ifndef GR_ANTIALIAS_KERNELS_H
#define GR_ANTIALIAS_KERNELS_H

#include "pixels.h"

/* A column's sums: R G B and a value of no meaning for the upper row, then for the lower. */
#define GR_COLUMN_SUMS 8

/* For each of `count` results: its first source position, and `taps` weights from there on. */
typedef struct {
    int32_t *firsts;
    float *weights;
    ptrdiff_t count, taps, step; /* backwards for a flipped source, so that sums round the same */
} gr_float_filter;

/* Sums `width` columns, and up to 3 more, for the two results that `rows` names. */
void gr_sum_down(const uint8_t *corner, size_t stride, gr_format format, ptrdiff_t width,
                 const gr_float_filter *down, const ptrdiff_t rows[2], float *sums);

/* Rounds the sums across into two rows of levels, in planes that are `area` apart. */
void gr_sum_across(const float *sums, const gr_float_filter *across, size_t channels, size_t area,
                   uint8_t *const out[2]);

#endif
