/* Weighted sums of levels, along a row and along a column. */
#ifndef GR_CONVOLVE_KERNELS_H
#define GR_CONVOLVE_KERNELS_H

#include "pixels.h"

#define GR_WEIGHT_BITS 14

/* `count` results, a multiple of 8. Each has an even number of weights, from a first pixel on. */
typedef struct {
    int32_t *firsts;
    int16_t *weights;
    size_t count, each;
} gr_taps;

/* Turns two rows into `taps->count` levels for each channel, the upper's first. */
void gr_convolve_across(const uint8_t *upper, const uint8_t *lower, gr_format format,
                        const gr_taps *taps, uint8_t *out);

/* Sums some rows. After an odd number of weights there is a 0. */
void gr_convolve_down(const uint8_t *first, size_t stride, const int16_t *weights, size_t rows,
                      size_t width, uint8_t *out);

#endif
