/* Gaussian blur, with the arithmetic of images/blur.py. */
#ifndef GR_BLUR_H
#define GR_BLUR_H

#include "../kernels/operands.h"

/* `values` are sigma, and the radius across and down. False if memory runs out. */
bool gr_blur(const double values[3], const gr_planes *image, gr_scratch *scratch);

/* `spare` has room for a plane. */
bool gr_blur_floats(const double values[3], const gr_floats *image, float *spare,
                    gr_scratch *scratch);

#endif
