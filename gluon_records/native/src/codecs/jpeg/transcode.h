/* Coding a progressive JPEG's coefficients again, as one sequential scan. */
#ifndef GR_JPEG_TRANSCODE_H
#define GR_JPEG_TRANSCODE_H

#include "../../encoded.h"

/* It starts as zeros. The caller frees `data`, also after a failure. */
typedef struct {
    uint8_t *data;
    size_t size;
} gr_transcoded;

/* The result has no application segment, so the caller adds those that name its colour space.
 * It fails for a damaged file, and for one whose pixels a sequential scan cannot give. */
bool gr_jpeg_transcode(const gr_encoded *jpeg, gr_transcoded *result, char *message);

#endif
