/* What GCC, Clang and MSVC spell differently. */
#ifndef GR_PLATFORM_COMPILER_H
#define GR_PLATFORM_COMPILER_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __GNUC__
#define GR_INLINE static inline __attribute__((always_inline))
#define GR_NOINLINE __attribute__((noinline))
#define GR_UNLIKELY(condition) __builtin_expect(condition, 0)
#define GR_TARGET(features) __attribute__((target(features)))
#else
#define GR_INLINE static __forceinline
#define GR_NOINLINE __declspec(noinline)
#define GR_UNLIKELY(condition) (condition)
#define GR_TARGET(features)
#endif

GR_INLINE uint64_t gr_load_big_endian(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
#ifndef __GNUC__
    return _byteswap_uint64(word);
#elif __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    return __builtin_bswap64(word);
#else
    return word;
#endif
}

GR_INLINE uint64_t gr_load_little_endian(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
#if defined(__GNUC__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
    return __builtin_bswap64(word);
#else
    return word;
#endif
}

GR_INLINE void gr_store_little_endian(uint8_t *bytes, uint16_t word)
{
#if defined(__GNUC__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
    word = __builtin_bswap16(word);
#endif
    memcpy(bytes, &word, sizeof word);
}

#endif
