/* The weights of OpenCV's nearest, area and Lanczos filters for float32 images. */
#ifndef GR_OPENCV_FILTERS_H
#define GR_OPENCV_FILTERS_H

#include "../kernels/operands.h"
#include "plan.h"

/* The first weight is for the third pixel before a position, which is `fraction` past a pixel. */
void gr_lanczos_weights(float fraction, float weights[GR_LANCZOS_TAPS]);

/* Whether a pass on floats can have that filter: one of these, or of float_filter.h. */
bool gr_can_resample_floats(int64_t filter);

/* How many positions each result reads, on one axis of a pass. */
int64_t gr_pass_filter_taps(const gr_plan *plan, int axis);

/* The bytes of `memory` in which `gr_pass_filter_of` makes the filter of a pass's axis. Its
 * positions are those in the pass's source. */
size_t gr_pass_filter_size(const gr_plan *plan, int axis);
gr_float_filter gr_pass_filter_of(const gr_plan *plan, int axis, int32_t *memory);

/* The positions that the result number `i` of a filter reads. */
static inline gr_span gr_taps_of(const gr_float_filter *f, ptrdiff_t i)
{
    return (gr_span){f->step < 0 ? f->firsts[i] - f->taps + 1 : f->firsts[i], f->taps};
}

/* The positions that it reads at all, from whose lowest it then counts. */
gr_span gr_rebase_filter(const gr_float_filter *f);

#endif
