/* Executes the geometry of one pass on a part of an image. False means that memory ran out. */
#ifndef GR_PASS_H
#define GR_PASS_H

#include "part.h"

/* Turns the part into the `wanted` box of the pass's result. Padding is not built. */
bool gr_pass_on(gr_part *part, const gr_plan *plan, gr_box wanted, gr_render_memory *memory);

/* The same, but it builds all the box, in planes that have `room` for so many pixels each. */
bool gr_pass_to_planes(gr_part *part, const gr_plan *plan, gr_box wanted, size_t room,
                       gr_render_memory *memory);

/* Stores the pass's whole result. */
bool gr_pass_to_output(gr_part *part, const gr_plan *plan, const gr_output *output, uint8_t *out,
                       gr_render_memory *memory);

/* Builds all of a `box` of the part as planes, with any padding in it. */
bool gr_build_planes(gr_part *part, gr_box box, gr_render_memory *memory);

#endif
