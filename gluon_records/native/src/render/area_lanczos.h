/* OpenCV's area filter where it shrinks, and its Lanczos filter. Both sum across and then down,
 * and give the very levels of OpenCV's own code. */
#ifndef GR_AREA_LANCZOS_H
#define GR_AREA_LANCZOS_H

#include "../pixels.h"
#include "plan.h"
#include "store.h"

gr_reach gr_area_or_lanczos_reach;

/* What it leaves in any padding has no meaning. False if memory runs out. */
bool gr_resample_area_or_lanczos(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                                 const gr_output *output, uint8_t *out, gr_scratch *scratch);

#endif
