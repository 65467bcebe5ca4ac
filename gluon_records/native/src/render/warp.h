/* Affine warps that keep the size, with the arithmetic of images/warp.py. */
#ifndef GR_WARP_H
#define GR_WARP_H

#include "../pixels.h"
#include "plan.h"
#include "sampling.h"

/* A box of an image of `size`, which holds all that the `wanted` box of the result is made from. */
gr_box gr_warp_source(const gr_operation *op, const int64_t size[2], gr_box wanted);

/* Turns `image` from the `held` box into the `wanted` box, for which its levels must have room.
 * GR_SLACK bytes may be read after them. False if memory runs out. */
bool gr_warp_part(const gr_operation *op, const int64_t size[2], gr_box held, gr_box wanted,
                  gr_planes *image, gr_scratch *scratch);

#endif
