/* What every resampler offers. geometry.c chooses among them. */
#ifndef GR_RESAMPLER_H
#define GR_RESAMPLER_H

#include "plan.h"
#include "sink.h"

/* Puts the kept pixels, of which there must be one, into the sink. It does so row by row, so that
 * the wait for memory overlaps the work on the next. False if memory runs out. */
typedef bool gr_resampling(const gr_pixels *source, const gr_axis *x, const gr_axis *y,
                           gr_sink *sink, gr_scratch *scratch);

typedef struct {
    gr_reach *reach;
    gr_resampling *resample;
    bool takes_planes; /* and not only interleaved pixels */
    /* Pixels that all have one level give exactly that level, if it is no higher than this. */
    int highest_kept_level;
} gr_resampler;

#endif
