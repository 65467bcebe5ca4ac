/* An image of a job: where it comes from, and what is to be made of it. */
#ifndef GR_IMAGE_H
#define GR_IMAGE_H

#include "../io/ranges.h"
#include "../render/mix.h"
#include "cache.h"

/* Images that share an output are a group, which one thread does. */
typedef struct gr_image {
    const gr_image_range *range; /* NULL for a canvas, which is made of `tiles` */
    gr_cached cached;
    const struct gr_image *tiles; /* each has one view, and a `corner` on the canvas */
    size_t tile_count;
    const int64_t *corner;
    bool is_taken;
    gr_view *views; /* one for each plan that its items name */
    size_t view_count;
    struct gr_image *leader, *next; /* the first of its group, and the one after it there */
    gr_overlay *overlays;           /* in a leader: the first of the group's */
} gr_image;

#endif
