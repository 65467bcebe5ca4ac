/* Affine warps of float32 images, as images/warp.py defines them.
 *
 * Start one, write each row of its source, close the source, and then take the result's rows. */
#ifndef GR_FLOAT_WARP_H
#define GR_FLOAT_WARP_H

#include "../kernels/operands.h"

typedef struct {
    const gr_operation *op;
    int64_t size[2], map[2][3];
    bool is_in_range; /* or else every pixel is the fill */
    float fill[3];
    /* OpenCV rounds each term of a position to one over this. */
    double unit;
    /* This is added to a position, before the walk drops bits of its fraction. */
    int64_t rounding;
    /* A pixel is the fill unless lowest <= position < size + beyond. */
    int64_t lowest, beyond;
    float *origin; /* of the source */
    gr_float_walk walk;
} gr_float_warp;

/* Whether the operation is a warp that moves any pixel. */
bool gr_warps(const gr_operation *op);

/* For an image of the size of `shape`. `in_32nds` rounds the positions of GR_WARP as OpenCV 4 does.
 * `room` holds that image with GR_BORDER more pixels on each side, and GR_FLOAT_SLACK. False if
 * memory runs out. */
bool gr_start_float_warp(gr_float_warp *w, const gr_operation *op, bool in_32nds,
                         const gr_floats *shape, float *room, gr_scratch *scratch);

/* Where a row of interleaved pixels is to be written. */
static inline float *gr_warp_source_row(const gr_float_warp *w, int64_t y)
{
    return w->origin + y * w->walk.stride;
}

void gr_close_warp_source(const gr_float_warp *w);

/* Writes one plane for each channel, `pitch` apart. */
void gr_warp_float_row(const gr_float_warp *w, int64_t y, size_t pitch, float *out);

#endif
