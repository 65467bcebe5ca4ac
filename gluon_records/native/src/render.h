/* Carries out one image's plan: decode the box, resample, flip, pad, colour, look up, store. */
#ifndef GR_RENDER_H
#define GR_RENDER_H

#include "jpeg.h"
#include "store.h"
#include "tones.h"

/* The fields of Plan in images/plan.py, in their order, for one axis of one image. */
typedef struct {
    int64_t source_start, source_size, source_flip, scaled_size;
    int64_t keep_start, keep_size, flip, margin, size;
    int64_t antialias, fill, reduction; /* the same on both axes */
} gr_axis;

typedef struct {
    gr_axis x, y;
} gr_plan;

/* The source window in the image as it is decoded, at 1 / reduction of its size. It covers `size`
 * pixels from `start`, but begins `origin` into them, counted from the side of any source flip. */
typedef struct {
    int64_t start, size;
    double origin, extent;
} gr_window;

gr_window gr_window_of(const gr_axis *axis);

typedef struct {
    gr_decoder_memory decoder;
    gr_scratch record, rows, planes;
} gr_workspace;

void gr_release_workspace(gr_workspace *workspace);
bool gr_out_of_memory(char *message);

/* Whether the plan is consistent and fills exactly `out_size` bytes. */
bool gr_plan_fits(const gr_plan *plan, const gr_output *output, size_t out_size);

bool gr_render(const uint8_t *data, size_t size, const gr_plan *plan, const gr_tone *tones,
               size_t tone_count, const gr_output *output, uint8_t *out, gr_workspace *workspace,
               char *message);

#endif
