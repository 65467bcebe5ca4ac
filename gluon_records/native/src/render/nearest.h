/* Resampling by taking the nearest pixel. Its three filters place pixels as images/resampling.py
 * and OpenCV do. */
#ifndef GR_NEAREST_H
#define GR_NEAREST_H

#include "resampler.h"

gr_reach gr_nearest_reach;
gr_resampling gr_resample_nearest;

#endif
