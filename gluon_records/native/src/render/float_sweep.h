/* GluonCV's recipes in one sweep from levels to the output: an affine map of the colours, padding
 * and a resize, all on floats. Neither the padded canvas nor a whole image of floats is built. */
#ifndef GR_FLOAT_SWEEP_H
#define GR_FLOAT_SWEEP_H

#include "float_plan.h"

typedef struct {
    gr_colour_map map;     /* to final values, since resampling commutes with rescaling */
    float fill[3];         /* as a final value */
    gr_box placed;         /* the part of the canvas that is not padding */
    int64_t left, top;     /* the pixel of the levels that lies in its corner */
    const gr_plan *resize; /* of the canvas */
} gr_sweep;

/* False if the passes do anything else to `levels`. */
bool gr_find_sweep(const gr_planes *levels, const gr_float_passes *floats, gr_sweep *sweep);

/* False if memory runs out. */
bool gr_run_sweep(const gr_sweep *sweep, const gr_planes *levels, const gr_output *output,
                  uint8_t *out, gr_scratch *scratch);

#endif
