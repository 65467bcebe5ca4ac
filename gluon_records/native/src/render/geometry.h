/* The geometry of one pass: its resampler, and which pixels are made from which. */
#ifndef GR_GEOMETRY_H
#define GR_GEOMETRY_H

#include "resampler.h"

/* For a source that was decoded at `reduction`, here and below. */
const gr_resampler *gr_resampler_of(const gr_plan *plan, int reduction);

/* The box of the pass's result that is not padding. */
static inline gr_box gr_kept_box(const gr_plan *plan)
{
    return (gr_box){plan->margin[0], plan->margin[1], plan->keep_size[0], plan->keep_size[1]};
}

/* The pass that makes the same pixels inside the `wanted` box, and only padding outside it. */
gr_plan gr_narrowed_to(const gr_plan *plan, gr_box wanted);

/* The box of the source from which the kept pixels are made. If there are none, it is one pixel. */
gr_box gr_source_box(const gr_plan *plan, int reduction);

/* The box of those kept pixels to which some box of the source contributes. */
gr_box gr_box_made_from(const gr_plan *plan, int reduction, gr_box source);

#endif
