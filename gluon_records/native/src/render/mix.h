/* Laying a rectangle of one image over another, as images/job.py does. */
#ifndef GR_MIX_H
#define GR_MIX_H

#include "render.h"

/* The part of a view's result from `left` and `top` on goes to `box` of the image `out`. */
typedef struct gr_overlay {
    const gr_view *view;
    uint8_t *out;
    int64_t out_size[2];
    gr_box box;
    int64_t left, top;
    bool blends;
    double kept; /* in a blend: the share of what was there */
    struct gr_overlay *next;
} gr_overlay;

/* Whether there is a kernel for `first` and all that follow it. Only floats can be blended. */
bool gr_can_lay_over(const gr_overlay *first);

/* Takes the view's result from its `out`. */
void gr_lay_over(const gr_overlay *overlay);

/* Whether the overlays from `first` on only swap a box between the two views' outputs, or blend
 * each with the other, and the views' values follow from their levels alone. */
bool gr_mix_each_other(const gr_view *one, const gr_view *other, const gr_overlay *first);

/* Looks up, erases and mixes two such views, a few rows at a time, so that the batch is written
 * only once. `levels` holds all their planes. False if memory runs out. */
bool gr_store_mixed(uint8_t *levels, const gr_overlay *mix, const gr_view *const pair[2],
                    gr_scratch *scratch);

#endif
