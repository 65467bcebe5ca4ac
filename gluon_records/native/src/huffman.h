/* A quicker Huffman decoder for baseline scans, which are most of the cost of a JPEG.
 *
 * It hands libjpeg-turbo the very coefficients that its own would. It takes two symbols at a
 * look-up, and only measures the blocks that lie outside the crop. */
#ifndef GR_HUFFMAN_H
#define GR_HUFFMAN_H

#include <stdio.h>

#include <jpeglib.h>

#include "jpeg.h"

/* Called where the scan is irregular. `damaged` is false if libjpeg may yet make sense of it.
 * It must not return. */
typedef void gr_scan_escape(j_decompress_ptr info, bool damaged);

/* Takes over the scan, if it is of a kind that this decoder knows. Call it after
 * jpeg_start_decompress and jpeg_crop_scanline, which gave `left`, on a source in memory. */
void gr_huffman_take_over(j_decompress_ptr info, JDIMENSION left, gr_decoder_memory *memory,
                          gr_scan_escape *escape);

#endif
