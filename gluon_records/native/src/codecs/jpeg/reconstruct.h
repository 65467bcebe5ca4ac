/* From a window's blocks to pixels without libjpeg, for the usual kinds of JPEG. */
#ifndef GR_RECONSTRUCT_H
#define GR_RECONSTRUCT_H

#include "window.h"

/* Whether the kernels have vectors, and the image is decoded at full size, and is grey or becomes
 * RGB from YCbCr in 4:4:4, 4:2:2 or 4:2:0. Call it after gr_shrink_to_window. */
bool gr_can_reconstruct(j_decompress_ptr info);

typedef enum { GR_RECONSTRUCTED, GR_OVERFLOWED, GR_OUT_OF_MEMORY } gr_reconstruction;

/* Reads the open window, and completes `pixels`. GR_OVERFLOWED is where the IDCT has met blocks that
 * it cannot take. */
gr_reconstruction gr_reconstruct(gr_window_reader *reader, gr_pixels *pixels, gr_scratch *scratch);

#endif
