/* Resampling levels with float32 weights, and rounding only once: the antialiased bilinear filter,
 * and OpenCV's bicubic one. */
#ifndef GR_WEIGHTED_H
#define GR_WEIGHTED_H

#include "../pixels.h"
#include "float_filter.h"
#include "store.h"

/* What it leaves in any padding has no meaning. False if memory runs out. */
bool gr_resample_weighted(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                          const gr_output *output, uint8_t *out, gr_scratch *scratch);

#endif
