/* Executes the geometry of one pass on a part of an image. Each returns false if memory runs out. */
#ifndef GR_PASS_H
#define GR_PASS_H

#include "part.h"

/* Turns the part into the `wanted` box of the pass's result. Padding is not built. */
bool gr_pass_on(gr_part *part, const gr_plan *plan, gr_box wanted, gr_render_memory *memory);

/* The same, but it builds all the box, in planes that have `room` for so many pixels each. */
bool gr_pass_to_planes(gr_part *part, const gr_plan *plan, gr_box wanted, size_t room,
                       gr_planes *image, gr_render_memory *memory);

/* Stores the pass's whole result. */
bool gr_pass_to_output(gr_part *part, const gr_plan *plan, const gr_output *output, uint8_t *out,
                       gr_render_memory *memory);

#endif
