/* What is to be done to one image. images/plan.py makes it, and says what the fields mean. */
#ifndef GR_PLAN_H
#define GR_PLAN_H

#include "../buffers.h"
#include "../operations.h"

/* One pass. The source of each but an image's first is the result of the one before. */
typedef struct {
    int64_t source_start[2], source_size[2], source_flip[2], scaled_size[2];
    int64_t keep_start[2], keep_size[2], flip[2], margin[2], size[2];
    int64_t filter, fill, operation_count;
    int64_t reduction; /* the image may be decoded at 1 / reduction of its size */
} gr_plan;

/* The padding's level in one channel. images/padding.py says how a colour is packed. */
static inline int64_t gr_fill_of(const gr_plan *p, int channel)
{
    const bool is_colour = p->fill >= (int64_t)1 << 62;
    return is_colour ? (p->fill >> 16 * channel) & 0xFFFF : p->fill;
}

static inline bool gr_has_no_pixel(const gr_plan *p)
{
    return !p->keep_size[0] || !p->keep_size[1];
}

static inline bool gr_is_padded(const gr_plan *p)
{
    return p->keep_size[0] != p->size[0] || p->keep_size[1] != p->size[1];
}

/* Whether its geometry is more than a crop, flips and padding. */
static inline bool gr_resamples(const gr_plan *p, int reduction)
{
    for (int i = 0; i < 2; i++)
        if (p->scaled_size[i] != p->source_size[i] || p->source_flip[i])
            return true;
    return reduction != 1;
}

/* Whether its geometry is only a crop and flips. */
static inline bool gr_only_moves(const gr_plan *p, int reduction)
{
    return !gr_resamples(p, reduction) && !gr_is_padded(p);
}

/* Whether its geometry is only a crop and padding. */
static inline bool gr_only_frames(const gr_plan *p, int reduction)
{
    return !gr_resamples(p, reduction) && !p->flip[0] && !p->flip[1];
}

/* Whether its geometry leaves a source of `area` pixels as it is. */
static inline bool gr_changes_nothing(const gr_plan *p, size_t area)
{
    const bool keeps_all = (size_t)(p->size[0] * p->size[1]) == area;
    return gr_only_moves(p, 1) && !p->flip[0] && !p->flip[1] && keeps_all;
}

/* The pass that leaves an image of `size` as it is. */
gr_plan gr_identity_pass(const int64_t size[2]);

/* A plan along x or y, for an image that was decoded at some reduction.
 *
 * There the source window covers `window_size` pixels from `window_start`. It begins `origin` into
 * them, counted from the side of any source flip, and is `extent` long. */
typedef struct {
    int64_t source_flip, scaled_size, keep_start, keep_size, flip, margin, size;
    int64_t filter, window_start, window_size;
    double origin, extent;
} gr_axis;

gr_axis gr_axis_of(const gr_plan *plan, int axis, int reduction);

/* The position in the scaled image of the kept pixel number `i`. */
static inline int64_t gr_scaled_position(const gr_axis *a, int64_t i)
{
    return a->keep_start + (a->flip ? a->keep_size - 1 - i : i);
}

/* The source pixels in a scaled one, as OpenCV rounds that. */
static inline double gr_scale_of(const gr_axis *a)
{
    return 1.0 / ((double)a->scaled_size / a->extent);
}

/* Where in the window the middle of the kept pixel number `i` lies. */
static inline float gr_centre_as_opencv(const gr_axis *a, double scale, int64_t i)
{
    return (float)(((double)gr_scaled_position(a, i) + 0.5) * scale - 0.5 + a->origin);
}

/* Gives the first and the last source position that the kept pixel number `i` is made from. */
typedef void gr_reach(const gr_axis *a, int64_t i, int64_t reach[2]);

typedef struct {
    int64_t lowest, size;
} gr_span;

/* The source positions of all the kept pixels, of which there must be one. */
gr_span gr_span_of(const gr_axis *a, gr_reach *reach);

/* Whether the source window lies in an image of `size`. */
bool gr_source_fits(const gr_plan *plan, const int64_t size[2]);

/* All the passes of one image, which share `operation_count` operations. */
bool gr_plan_is_valid(const gr_plan *passes, size_t count, size_t operation_count);

#endif
