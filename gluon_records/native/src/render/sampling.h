/* Sampling an RGBX image along a line. */
#ifndef GR_SAMPLING_H
#define GR_SAMPLING_H

#include "../kernels/operands.h"

typedef struct {
    const uint8_t *origin; /* of the positions */
    int64_t stride, rows;  /* there are GR_BORDER more pixels on each side of the image */
    int64_t x, y, step_x, step_y;
} gr_line;

/* Call this once, before any warp. */
void gr_prepare_warps(void);

/* The four weights of Pillow's bicubic warp at a position, in 16384ths. */
const int16_t *gr_cubic_weights(int64_t position);

/* Writes `count` RGBX pixels as the operation `kind` does, and up to 7 more of no meaning. */
void gr_sample_line(gr_line line, int64_t kind, size_t count, uint8_t *out);

#endif
