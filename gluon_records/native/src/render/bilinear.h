/* Bilinear resampling, with the rounding of OpenCV's 8-bit resize. OpenCV's area filter is one
 * too, with other weights, if it enlarges either axis. */
#ifndef GR_BILINEAR_H
#define GR_BILINEAR_H

#include "resampler.h"

gr_reach gr_bilinear_reach;
gr_resampling gr_resample_bilinear;

#endif
