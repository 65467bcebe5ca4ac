/* An image between two passes, of which only a part is in memory. */
#ifndef GR_PART_H
#define GR_PART_H

#include "view.h"

/* Whatever is needed of the image outside the box of its `pixels` is padding, and is not built. */
typedef struct {
    gr_pixels pixels; /* their box may be empty */
    bool may_lack_padding; /* if not, the box has all that is needed */
    uint8_t fill[3];
    gr_scratch *home; /* of the pixels, or NULL for the decoded ones, which must not change */
} gr_part;

static inline int gr_channels_in(const gr_part *part)
{
    return (int)gr_channels_of(part->pixels.format);
}

/* Reserves room for `size` bytes where they do not overwrite the part. NULL if there is none. */
gr_scratch *gr_room_beside(const gr_part *part, size_t size, gr_render_memory *memory);

/* The bytes that planes of `area` pixels take, with what may be read after them. */
size_t gr_planes_size(size_t area, int channels);

/* Makes the planes of a `box`, which lie at the start of `home`, the part's pixels. */
void gr_hold_planes(gr_part *part, gr_box box, gr_scratch *home);

/* The pixels of a part that has just come from `gr_hold_planes`, for work in place. */
gr_planes gr_planes_of(const gr_part *part);

/* Builds all of a `box` as interleaved pixels, with any padding in it. False if memory runs out. */
bool gr_build_interleaved(gr_part *part, gr_box box, gr_render_memory *memory);

#endif
