/* Which pixels some views need of their image, so that no others are decoded. */
#ifndef GR_NEEDS_H
#define GR_NEEDS_H

#include "view.h"

/* Which resampler does a plan's filter. */
gr_filter_kind gr_resampler_of(const gr_plan *plan);

/* A warp that is followed by a crop makes only the `wanted` box, from only the `held` one. */
typedef struct {
    gr_plan plan;
    bool is_partial;
    gr_box held, wanted;
} gr_first_pass;

gr_first_pass gr_first_pass_of(const gr_view *view);

/* The box, reduction and format from which all the views of an image can be rendered. */
gr_pixels gr_pixels_needed(const gr_view *views, size_t view_count, int most_reduction);

/* Tells the decoder, in the `pixels` that are needed, what work the views let it save. */
void gr_ease_decoding(const gr_view *views, size_t view_count, gr_pixels *pixels,
                      gr_render_memory *memory);

#endif
