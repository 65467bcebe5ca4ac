/* Cropping, resizing, flipping and padding float32 images. */
#ifndef GR_FLOAT_GEOMETRY_H
#define GR_FLOAT_GEOMETRY_H

#include "../kernels/operands.h"
#include "plan.h"

/* Fills `result`, which has the plan's size. False if memory runs out. */
bool gr_resample_floats(const gr_floats *source, const gr_plan *plan, const gr_floats *result,
                        gr_scratch *scratch);

void gr_fill_floats(float value, size_t count, float *out);

#endif
