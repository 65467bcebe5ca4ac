/* Which pixels some views need of their image, so that no others are decoded or made. */
#ifndef GR_NEEDS_H
#define GR_NEEDS_H

#include "view.h"

/* The box of a pass's result, after its operations, on which the view's result depends. */
gr_box gr_wanted_of_pass(const gr_view *view, size_t pass);

/* The box, reduction and format from which all the views of an image can be rendered. */
gr_pixels gr_pixels_needed(const gr_view *views, size_t view_count, int most_reduction);

/* Tells the decoder, in the `pixels` that are needed, what work the views let it save. */
void gr_ease_decoding(const gr_view *views, size_t view_count, gr_pixels *pixels,
                      gr_render_memory *memory);

#endif
