/* The JPEG decoder's kernels for any processor. libjpeg turns the blocks into pixels. */
#include "variants.h"

const struct gr_jpeg_kernels gr_portable_jpeg = {.read_mcus = gr_huffman_read};
