/* What is to be done to an image after its conversion to float32. */
#ifndef GR_FLOAT_PLAN_H
#define GR_FLOAT_PLAN_H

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

#endif
