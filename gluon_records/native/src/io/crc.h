/* zlib's CRC-32 and Adler-32. libdeflate computes the same numbers several times as fast. */
#ifndef GR_CRC_H
#define GR_CRC_H

#ifdef GR_LIBDEFLATE
#include <libdeflate.h>
#define GR_CRC_LIBRARY "libdeflate"
#define gr_crc32(data, size) libdeflate_crc32(0, data, size)
#define gr_adler32(data, size) libdeflate_adler32(1, data, size)
#else
#include <zlib.h>
#define GR_CRC_LIBRARY "zlib"
#define gr_crc32(data, size) ((uint32_t)crc32_z(0, data, size))
#define gr_adler32(data, size) ((uint32_t)adler32_z(1, data, size))
#endif

#endif
