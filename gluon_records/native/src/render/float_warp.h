/* Affine warps of float32 images, as images/warp.py defines them. */
#ifndef GR_FLOAT_WARP_H
#define GR_FLOAT_WARP_H

#include "../kernels/operands.h"

/* `in_32nds` rounds the positions of GR_WARP as OpenCV 4 does. `spare` has room for the image with
 * GR_BORDER more pixels on each side, and GR_FLOAT_SLACK. False if memory runs out. */
bool gr_warp_floats(const gr_operation *op, bool in_32nds, const gr_floats *image, float *spare,
                    gr_scratch *scratch);

#endif
