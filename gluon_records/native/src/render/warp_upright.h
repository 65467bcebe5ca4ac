/* Warps that neither rotate nor shear. Each axis can then be done by itself, as in a resize, which
 * gives the pixels of warp.c several times as fast. */
#ifndef GR_WARP_UPRIGHT_H
#define GR_WARP_UPRIGHT_H

#include "../operations.h"
#include "../pixels.h"

/* Whether `gr_warp_upright` can do an operation. */
bool gr_is_upright_warp(const gr_operation *op);

/* Writes the `wanted` box of the warp of an image of `size` to `planes`, back to back. `source`
 * holds at least `gr_warp_source`, in any layout. False if memory runs out. */
bool gr_warp_upright(const gr_operation *op, const int64_t size[2], const gr_pixels *source,
                     gr_box wanted, uint8_t *planes, gr_scratch *scratch);

/* The same for an `image` that is the `held` box, and becomes the `wanted` one. GR_SLACK bytes may
 * be read after it. */
bool gr_warp_upright_in_place(const gr_operation *op, const int64_t size[2], gr_box held,
                              gr_box wanted, gr_planes *image, gr_scratch *scratch);

#endif
