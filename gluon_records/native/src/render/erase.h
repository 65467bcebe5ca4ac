/* Overwriting boxes of a finished image, as images/erasure.py does. */
#ifndef GR_ERASE_H
#define GR_ERASE_H

#include "../pixels.h"
#include "store.h"

typedef struct {
    int64_t x, y, width, height, seed;
} gr_erased_box;

typedef struct {
    const gr_erased_box *boxes; /* `count` of them */
    const uint8_t *table;       /* for each channel, `choices` values: a power of two */
    size_t count, choices;
    bool per_pixel; /* or else one value is drawn for each channel */
} gr_erasure;

/* Erases the boxes of an image, of which `out` holds the whole rows in `band`. */
void gr_erase(const gr_erasure *erasure, gr_box band, const gr_output *output, uint8_t *out);

#endif
