#include "inflate.h"

#ifdef GR_LIBDEFLATE
#include <libdeflate.h>

bool gr_inflate(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    size_t used = 0;
    const bool is_intact = inflater && libdeflate_zlib_decompress_ex(inflater, in, in_size, out,
                                           out_size, &used, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_intact && used == in_size;
}
#else
#include <zlib.h>

bool gr_inflate(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size)
{
    uLong used = (uLong)in_size, made = (uLong)out_size; /* which have 32 bits on Windows */
    return uncompress2(out, &made, in, &used) == Z_OK && used == in_size && made == out_size;
}
#endif
