/* Resampling as Pillow does it, one axis after the other, and taking the nearest pixel.
 * images/resampling.py does the same arithmetic. */
#ifndef GR_CONVOLVE_H
#define GR_CONVOLVE_H

#include "../pixels.h"
#include "plan.h"

gr_reach gr_convolution_reach;

/* Writes one plane for each channel, and leaves padding unset. False if memory runs out. */
bool gr_resample_convolved(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                           uint8_t *planes, gr_scratch *scratch);

#endif
