/* The passes that follow a conversion to float32, such as a rotation after ToTensor. Nothing in
 * them is rounded to levels, or clipped. */
#ifndef GR_FLOAT_PASSES_H
#define GR_FLOAT_PASSES_H

#include "plan.h"
#include "store.h"

/* One image's. `PackedFloats` in images/packed_plan.py says what the fields mean. */
typedef struct {
    const gr_plan *passes;
    const gr_operation *operations;
    const gr_rescaling *rescalings; /* for each channel, `rescaling_count` times over */
    size_t pass_count, operation_count, rescaling_count;
    gr_output source; /* makes the planes of floats from the levels */
    bool warps_in_32nds;
} gr_float_passes;

/* Whether there are kernels for them all, and they fit an image of `size`. */
bool gr_float_passes_are_valid(const gr_float_passes *floats, const int64_t size[2]);

/* Takes `levels` through the passes, and stores the result. False if memory runs out. */
bool gr_render_floats(const gr_planes *levels, const gr_float_passes *floats,
                      const gr_output *output, uint8_t *out, gr_scratch *values, gr_scratch *rows);

#endif
