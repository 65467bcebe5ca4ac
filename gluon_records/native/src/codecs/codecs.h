/* Probing and decoding an image of any format that the extension has. */
#ifndef GR_CODECS_H
#define GR_CODECS_H

#include "codec.h"

size_t gr_decoder_memory_size(const gr_decoder_memory *memory);
void gr_release_decoder_memory(gr_decoder_memory *memory);

/* By how much the image can be reduced as it is decoded. */
int gr_most_reduction(const gr_encoded *image);

/* Each calls on the codec whose signature the image has, and fails if there is none. */
gr_prober gr_probe;
gr_box_decoder gr_decode_box;

#endif
