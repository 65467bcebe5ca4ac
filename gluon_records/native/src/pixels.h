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
    /* Unless this is 0, a row is one run of levels for each channel, and those lie so far apart.
     * As many bytes more may then be read after each run. */
    size_t plane_pitch;
    /* NULL, or `read_rows`: the box then has only the rows that are read. */
    const int32_t *row_places;

    /* What the renderer lets a decoder save, by setting the last two. It may ignore both. */
    bool may_be_planar;
    /* NULL, or for each row of the box its number among those that are read, and else -1.
     * The first and the last are always read. */
    const int32_t *read_rows;
} gr_pixels;

/* The bytes from one pixel to the next. */
static inline size_t gr_pixel_size(const gr_pixels *pixels)
{
    return pixels->plane_pitch ? 1 : pixels->format;
}

static inline const uint8_t *gr_pixel_at(const gr_pixels *pixels, int64_t x, int64_t y)
{
    const int64_t row = y - pixels->box.y;
    const int64_t place = pixels->row_places ? pixels->row_places[row] : row;
    return pixels->first + (size_t)place * pixels->stride +
           (size_t)(x - pixels->box.x) * gr_pixel_size(pixels);
}

/* What operations work on: 1 or 3 planes of levels, back to back. */
typedef struct {
    uint8_t *levels;
    size_t width, height, area;
    int channels;
} gr_planes;

#endif
