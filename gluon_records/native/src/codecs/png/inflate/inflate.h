/* Inflating a zlib stream whose size is known. It accepts none that zlib would refuse. */
#ifndef GR_INFLATE_H
#define GR_INFLATE_H

#include "../../../buffers.h"

/* So many bytes may be read after the stream, and written after its result. */
#define GR_INFLATE_SLACK 32

extern const size_t gr_inflater_size; /* of the memory that inflating needs */

/* False unless all of `in` is an intact stream of just `out_size` bytes. */
typedef bool gr_inflater(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size,
                         void *memory);
gr_inflater gr_inflate, gr_inflate_avx2;

#endif
