/* A box of a mosaic's canvas, into which tiles are rendered. engine/canvases.py defines it. */
#ifndef GR_CANVAS_H
#define GR_CANVAS_H

#include "image.h"

/* Whether a tile's view, which is valid, only resizes, and its corner is near enough. */
bool gr_can_be_tile(const gr_image *tile);

/* Gives the box of `canvas` that `pixels` asks for its rows in `memory`, as a decoder would, and
 * fills what no tile covers. False if memory runs out. */
bool gr_start_canvas(const gr_image *canvas, const uint8_t fill[3], gr_pixels *pixels,
                     gr_scratch *memory);

/* Makes the `view` that renders a tile's part of those `pixels`, whose rows are in `memory`. Its
 * pass is `plan`. False if no part of the tile lies there. */
bool gr_view_of_tile(const gr_image *tile, const gr_pixels *pixels, gr_scratch *memory,
                     gr_view *view, gr_plan *plan);

#endif
