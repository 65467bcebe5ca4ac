/* Bilinear resampling, with the rounding of OpenCV's 8-bit resize. OpenCV's area filter is one
 * too, with other weights, if it enlarges either axis. */
#ifndef GR_BILINEAR_H
#define GR_BILINEAR_H

#include "../pixels.h"
#include "plan.h"
#include "store.h"

gr_reach gr_bilinear_reach;

/* Padding becomes level 0. False if memory runs out. */
bool gr_resample_bilinear(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                          const gr_output *output, uint8_t *out, gr_scratch *scratch);

#endif
