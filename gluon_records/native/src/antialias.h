/* Resampling with a triangle as wide as the reduction, like Pillow's bilinear filter. */
#ifndef GR_ANTIALIAS_H
#define GR_ANTIALIAS_H

#include "pixels.h"
#include "plan.h"

gr_reach gr_antialiased_reach;

/* Writes one plane for each channel, and leaves padding unset. False if memory runs out. */
bool gr_resample_antialiased(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                             uint8_t *planes, gr_scratch *scratch);

#endif
