/* The passes that follow a conversion to float32, such as a rotation after ToTensor. Nothing in
 * them is rounded to levels, or clipped. */
#ifndef GR_FLOAT_PASSES_H
#define GR_FLOAT_PASSES_H

#include "float_plan.h"

/* Whether there are kernels for them all, and they fit an image of `size`. */
bool gr_float_passes_are_valid(const gr_float_passes *floats, const int64_t size[2]);

/* Takes `levels` through the passes, and stores the result. False if memory runs out. */
bool gr_render_floats(const gr_planes *levels, const gr_float_passes *floats,
                      const gr_output *output, uint8_t *out, gr_scratch *values, gr_scratch *rows);

#endif
