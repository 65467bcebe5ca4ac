/* Resampling as Pillow does it, one axis after the other. images/resampling.py does the same
 * arithmetic. */
#ifndef GR_CONVOLVE_H
#define GR_CONVOLVE_H

#include "resampler.h"

gr_reach gr_convolution_reach;
gr_resampling gr_resample_convolved;

#endif
