/* What reading hands to decoding. */
#ifndef GR_ENCODED_H
#define GR_ENCODED_H

#include "buffers.h"

/* An image file's bytes, in memory. */
typedef struct {
    const uint8_t *data;
    size_t size;
    int64_t width, height; /* as they were probed */
    bool lenient;          /* whether to go on where the codec's library only warns */
    /* For a JPEG. With these, only the header and the rows of the window are read from `data`. A
     * failure then says nothing about the image. */
    const struct gr_seek_points *points;
} gr_encoded;

#endif
