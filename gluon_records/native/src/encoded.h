/* What reading hands to decoding. */
#ifndef GR_ENCODED_H
#define GR_ENCODED_H

#include "buffers.h"

/* What a probe finds an image to be. `ImageKind` in ../structs.py says what these mean. */
#define GR_IMAGE_KINDS(X)                                                                          \
    X(UNPROBED, 0) X(GREY_JPEG, 1) X(COLOUR_JPEG, 2) X(OTHER_JPEG, 3) X(GREY_PNG, 4)               \
    X(COLOUR_PNG, 5) X(PALETTE_PNG, 6) X(TRANSPARENT_PALETTE_PNG, 7) X(OTHER_PNG, 8)
#define GR_KIND_ENUMERATOR(name, number) GR_##name = number,
typedef enum { GR_IMAGE_KINDS(GR_KIND_ENUMERATOR) } gr_image_kind;

static inline bool gr_is_jpeg(int64_t kind)
{
    return kind >= GR_GREY_JPEG && kind <= GR_OTHER_JPEG;
}

/* An image file's bytes, in memory. */
typedef struct {
    const uint8_t *data;
    size_t size;
    int64_t width, height; /* as they were probed */
    bool lenient;          /* whether to go on where the codec's library only warns */
    /* For a JPEG. With these, only the header and the rows of the window are read from `data`. A
     * failure then says nothing about the image. */
    const struct gr_seek_points *points;
    bool is_mask; /* whether its stored numbers are wanted, and not the colours that they mean */
} gr_encoded;

#endif
