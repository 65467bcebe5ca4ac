/* Gaussian blur, with the arithmetic of images/blur.py. */
#ifndef GR_BLUR_H
#define GR_BLUR_H

#include "../pixels.h"

/* `values` are sigma, and the radius across and down. False if memory runs out. */
bool gr_blur(const double values[3], const gr_planes *image, gr_scratch *scratch);

#endif
