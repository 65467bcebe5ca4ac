/* Strict JPEG decoding on libjpeg-turbo. Nothing here touches Python. */
#ifndef GR_JPEG_H
#define GR_JPEG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GR_MESSAGE_SIZE 200

/* Memory that grows on demand and is kept from one image to the next. */
typedef struct {
    uint8_t *data;
    size_t size;
} gr_scratch;

bool gr_reserve(gr_scratch *scratch, size_t size);

/* What one thread keeps from one image to the next. It starts as zeros. */
typedef struct {
    gr_scratch pixels, plain;
    struct gr_scan *scan;
} gr_decoder_memory;

void gr_release(gr_decoder_memory *memory);

typedef struct {
    int64_t x, y, width, height;
} gr_box;

/* The value is the number of bytes in a pixel. */
typedef enum { GR_GREY = 1, GR_RGB = 3, GR_RGBX = 4 } gr_format;

/* A decoded box. One more pixel may be read after the end of each row. */
typedef struct {
    const uint8_t *first;
    size_t stride;
} gr_pixels;

/* Both return false, with the reason in `message`, for a damaged image.
 * `box` lies in the image at 1 / `reduction` of its size, rounded up. */
bool gr_jpeg_probe(const uint8_t *data, size_t size, int64_t width_height_components[3],
                   char *message);
bool gr_jpeg_decode(const uint8_t *data, size_t size, gr_box box, int reduction, gr_format format,
                    gr_decoder_memory *memory, gr_pixels *pixels, char *message);

const char *gr_jpeg_version(void);

#endif
