/* OpenCV's area filter where it shrinks, and its Lanczos filter. Both sum across and then down,
 * and give the very levels of OpenCV's own code. */
#ifndef GR_AREA_LANCZOS_H
#define GR_AREA_LANCZOS_H

#include "resampler.h"

/* On each axis their weights may miss a sum of one by a 500th: the area filter passes over two
 * slivers, and Lanczos rounds eight weights. Up to this level, that is less than half a level. */
#define GR_AREA_OR_LANCZOS_KEEPS 124

gr_reach gr_area_or_lanczos_reach;
gr_resampling gr_resample_area_or_lanczos;

#endif
