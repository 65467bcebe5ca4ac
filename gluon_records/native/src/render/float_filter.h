/* The float32 weights with which one axis is resampled. */
#ifndef GR_FLOAT_FILTER_H
#define GR_FLOAT_FILTER_H

#include "../kernels/operands.h"
#include "plan.h"

/* Whether it knows the weights of that filter. */
bool gr_has_float_filter(int64_t filter);

gr_reach gr_float_filter_reach;

/* How many positions each result reads. */
int64_t gr_float_filter_taps(const gr_axis *a);

/* The bytes of `memory` in which `gr_float_filter_of` makes it. Positions count from `lowest`. */
size_t gr_float_filter_size(const gr_axis *a);
gr_float_filter gr_float_filter_of(const gr_axis *a, int64_t lowest, int32_t *memory);

#endif
