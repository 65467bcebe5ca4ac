/* A JPEG in memory. */
#ifndef GR_JPEG_SOURCE_H
#define GR_JPEG_SOURCE_H

#include "seek_points.h"

typedef struct {
    const uint8_t *data;
    size_t size;
    int64_t width, height; /* as they were probed */
    bool lenient;          /* whether to go on where libjpeg only warns */
    /* With these, only the header and the rows of the window are read from `data`. A failure then
     * says nothing about the image. */
    const gr_seek_points *points;
} gr_jpeg;

#endif
