/* Resampling levels with float32 weights, and rounding only once: the antialiased bilinear filter,
 * and OpenCV's bicubic one. */
#ifndef GR_WEIGHTED_H
#define GR_WEIGHTED_H

#include "float_filter.h"
#include "resampler.h"

gr_resampling gr_resample_weighted;

#endif
