/* Making objects' masks from their outlines. images/outlines.py defines the result. */
#ifndef GR_OUTLINES_H
#define GR_OUTLINES_H

#include "../buffers.h"

/* The objects of one image. */
typedef struct {
    const float (*points)[2];
    const int64_t *polygon_starts; /* polygon i has the points up to the start of the next */
    const int64_t (*spans)[2];     /* each object's first polygon, and the one after its last */
    const double (*matrices)[6];   /* from each object's points to the mask's pixels */
    const double (*limits)[3];     /* a pixel is in view if a x + b y + c >= 0 for them all */
    size_t point_count, polygon_count, object_count, limit_count;
} gr_outlines;

/* Whether all the objects' polygons and points are there. */
bool gr_outlines_are_valid(const gr_outlines *outlines);

/* Writes a mask of ones and zeros for each object. False if there is no memory. */
bool gr_rasterise(const gr_outlines *outlines, int64_t width, int64_t height, uint8_t *masks);

#endif
