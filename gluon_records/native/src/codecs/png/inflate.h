/* Inflating a PNG's data. */
#ifndef GR_PNG_INFLATE_H
#define GR_PNG_INFLATE_H

#include "../../buffers.h"

/* False unless all of `in` is an intact zlib stream of just `out_size` bytes. */
bool gr_inflate(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size);

#endif
