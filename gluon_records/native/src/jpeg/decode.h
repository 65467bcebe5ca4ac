/* JPEG decoding on libjpeg-turbo. */
#ifndef GR_JPEG_DECODE_H
#define GR_JPEG_DECODE_H

#include "source.h"
#include "window.h"

typedef struct {
    gr_scratch pixels;
    gr_window_reader *reader;
    bool only_warned; /* after a failure: whether a lenient decode would have gone on */
} gr_decoder_memory;

size_t gr_decoder_memory_size(const gr_decoder_memory *memory);
void gr_release_decoder_memory(gr_decoder_memory *memory);

/* Decodes the box that `pixels` asks for, and completes it. False for a damaged image. */
bool gr_jpeg_decode(const gr_jpeg *jpeg, gr_pixels *pixels, gr_decoder_memory *memory,
                    char *message);

/* The points lie in `memory`, until that is next used. NULL unless the image is a baseline JPEG
 * in which nothing is amiss, so that they can never change the result of a decode. */
const gr_seek_points *gr_jpeg_learn(const gr_jpeg *jpeg, gr_decoder_memory *memory);

/* Call it once, before any decoding. Our Huffman decoder is used, and the result is true, only if
 * the library is libjpeg-turbo and gives the same pixels with it as without. */
bool gr_jpeg_choose_huffman(void);

#endif
