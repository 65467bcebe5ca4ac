/* What decoding hands to rendering. */
#ifndef GR_PIXELS_H
#define GR_PIXELS_H

#include "buffers.h"

#define GR_SLACK 32

typedef struct {
    int64_t x, y, width, height;
} gr_box;

/* The value is the number of bytes in a pixel. */
typedef enum { GR_GREY = 1, GR_RGB = 3, GR_RGBX = 4 } gr_format;

static inline size_t gr_channels_of(gr_format format)
{
    return format == GR_GREY ? 1 : 3;
}

/* A box of an image that is at 1 / `reduction` of its size, rounded up.
 * GR_SLACK bytes may be read after the end of each row. */
typedef struct {
    gr_box box;
    int reduction;
    gr_format format;
    const uint8_t *first;
    size_t stride;
} gr_pixels;

static inline const uint8_t *gr_pixel_at(const gr_pixels *pixels, int64_t x, int64_t y)
{
    return pixels->first + (size_t)(y - pixels->box.y) * pixels->stride +
           (size_t)(x - pixels->box.x) * pixels->format;
}

/* What operations work on: 1 or 3 planes of levels, back to back. */
typedef struct {
    uint8_t *levels;
    size_t width, height, area;
    int channels;
} gr_planes;

#endif
