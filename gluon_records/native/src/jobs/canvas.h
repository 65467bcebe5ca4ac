/* A box of a mosaic's canvas, into which tiles are rendered. engine/canvases.py defines it. */
#ifndef GR_CANVAS_H
#define GR_CANVAS_H

#include "../render/view.h"

/* Whether a valid view only resizes, and `corner` is near enough to any canvas. */
bool gr_can_be_tile(const gr_view *view, const int64_t corner[2]);

/* Gives the box that `pixels` asks for its rows in `memory`, as a decoder would, and fills them.
 * False if memory runs out. */
bool gr_start_canvas(gr_pixels *pixels, const uint8_t fill[3], gr_scratch *memory);

/* Narrows a tile's view to the part that lies in the box of `canvas`, whose rows are `levels`, and
 * makes it render there. `plan` becomes its pass. False if no part of it lies there. */
bool gr_aim_at_canvas(gr_view *view, gr_plan *plan, const int64_t corner[2],
                      const gr_pixels *canvas, uint8_t *levels);

#endif
