/* PNG decoding. It fails on every irregular file, and Python then asks OpenCV about that. */
#ifndef GR_PNG_DECODE_H
#define GR_PNG_DECODE_H

#include "../codec.h"

gr_box_decoder gr_png_decode;

#endif
