/* Where the pixels of an affine warp come from, in fixed point. */
#ifndef GR_WARP_MAP_H
#define GR_WARP_MAP_H

#include "../kernels/operands.h"

/* For x and y: the source of the first pixel's middle, and the steps across and down. False if the
 * sources are too far away to be held. */
bool gr_map_of(const gr_operation *op, const int64_t size[2], int64_t map[2][3]);

/* Narrows the range of i to where 0 <= start + i * step < limit. */
void gr_keep_inside(int64_t start, int64_t step, int64_t limit, int64_t range[2]);

/* The level of the pixels from outside the image. */
uint8_t gr_warp_fill(const gr_operation *op, int channel);

#endif
