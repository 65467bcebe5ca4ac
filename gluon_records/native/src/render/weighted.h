/* Resampling with a triangle as wide as the reduction, like Pillow's bilinear filter. */
#ifndef GR_ANTIALIAS_H
#define GR_ANTIALIAS_H

#include "../pixels.h"
#include "plan.h"
#include "store.h"

gr_reach gr_antialiased_reach;

/* What it leaves in any padding has no meaning. False if memory runs out. */
bool gr_resample_antialiased(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                             const gr_output *output, uint8_t *out, gr_scratch *scratch);

#endif
