/* Executes one plan on decoded pixels. Each pass resamples, flips, pads and runs its operations,
 * for no more pixels than needs.h says. The last one's levels are then looked up, taken through any
 * passes on floats and stored, and boxes erased. */
#ifndef GR_RENDER_H
#define GR_RENDER_H

#include "view.h"

/* False if memory runs out. */
bool gr_render(const gr_pixels *source, const gr_view *view, gr_render_memory *memory);

#endif
