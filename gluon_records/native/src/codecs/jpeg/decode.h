/* JPEG decoding on libjpeg-turbo. */
#ifndef GR_JPEG_DECODE_H
#define GR_JPEG_DECODE_H

#include "../codec.h"
#include "window.h"

gr_box_decoder gr_jpeg_decode;

/* The points lie in `memory`, until that is next used. NULL unless the image is a baseline JPEG
 * in which nothing is amiss, so that they can never change the result of a decode. */
const gr_seek_points *gr_jpeg_learn(const gr_encoded *jpeg, gr_decoder_memory *memory);

/* Call it once, before any decoding. Our Huffman decoder is used, and the result is true, only if
 * the library is libjpeg-turbo and gives the same pixels with it as without. */
bool gr_jpeg_choose_huffman(void);

#endif
