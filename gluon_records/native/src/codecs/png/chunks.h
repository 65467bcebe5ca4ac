/* The chunks of a PNG: what its header says, and finding the others.
 *
 * Only regular files are accepted. OpenCV judges all others, and names their damage. */
#ifndef GR_PNG_CHUNKS_H
#define GR_PNG_CHUNKS_H

#include <string.h>

#include "../../encoded.h"

#define GR_PNG_SIGNATURE "\x89PNG\r\n\x1A\n"
#define GR_PNG_SIGNATURE_SIZE 8
#define GR_PNG_CHUNK_HEAD 8   /* its length and its name */
#define GR_PNG_CHUNK_FRAME 12 /* those, and the CRC after its data */
#define GR_PNG_HEADER_END 33  /* the signature and the IHDR chunk */

typedef enum {
    GR_PNG_GREY = 0,
    GR_PNG_RGB = 2,
    GR_PNG_INDEXED = 3,
    GR_PNG_GREY_ALPHA = 4,
    GR_PNG_RGBA = 6,
} gr_png_colours;

typedef struct {
    size_t width, height;
    gr_png_colours colours;
    size_t depth, pixel_bits; /* the bits of one sample, and of all a pixel's samples */
    bool is_interlaced;
} gr_png_header;

typedef struct {
    gr_png_header header;
    const uint8_t *palette; /* RGB */
    size_t palette_size;    /* in entries */
    bool has_colour_space;  /* by which libpng would turn colours into grey */
    const uint8_t *first_data_chunk;
    size_t data_size; /* of all IDAT chunks together */
} gr_png;

static inline uint32_t gr_png_number(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)(bytes[1] << 16 | bytes[2] << 8 | bytes[3]);
}

static inline bool gr_png_chunk_is(const uint8_t *chunk, const char *name)
{
    return !memcmp(chunk + 4, name, 4);
}

/* From a file's first GR_PNG_HEADER_END bytes. False unless they are a valid header. */
bool gr_png_read_header(const uint8_t *file, gr_png_header *header);

/* Whether a chunk may stand in a still image: it is no part of an animation, nor needed to
 * understand the pixels and unknown. */
bool gr_png_is_ordinary(const uint8_t *chunk);

/* False unless the chunks are ordinary, intact and in their order, up to the IEND chunk. */
bool gr_png_read_chunks(const gr_encoded *image, gr_png *png);

/* Copies the data of all IDAT chunks, which is `data_size` bytes. */
void gr_png_join_data(const gr_png *png, uint8_t *target);

#endif
