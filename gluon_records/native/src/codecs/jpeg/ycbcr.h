/* Chroma upsampling and the conversion to RGB in one pass, in vectors. It gives exactly what
 * libjpeg's "fancy" upsampling and its conversion do. */
#ifndef GR_YCBCR_H
#define GR_YCBCR_H

#include "../../pixels.h"

/* A row is written up to a multiple of this many pixels, and read up to as many more. */
#define GR_YCBCR_STEP 64

typedef enum { GR_444, GR_422, GR_420 } gr_subsampling;

/* The samples for one row of pixels, from an even column on. Each pair is of Cb and of Cr.
 * Subsampled chroma has a valid neighbour before its first sample, and one after its last. */
typedef struct {
    const uint8_t *luma;
    const uint8_t *nearest[2];
    const uint8_t *farther[2]; /* the next nearest row in 4:2:0, and else the same as `nearest` */
} gr_ycbcr_row;

/* `format` is GR_RGB or GR_RGBX. A `plane_pitch` other than 0 means what it does in gr_pixels. */
typedef void gr_ycbcr_converter(const gr_ycbcr_row *row, gr_subsampling subsampling, size_t count,
                                gr_format format, size_t plane_pitch, uint8_t *out);

#endif
