/* The JPEG decoder's kernels for AVX2. variants.h says how they are put together. */
#include "../../kernels/avx2/avx2.h"
#include "variants.h"

#ifdef GR_X86_64

typedef __m256i vector;
#define TARGET GR_TARGET("avx2,fma,bmi,bmi2,popcnt")
#define VECTOR TARGET GR_INLINE vector
#define V(operation) _mm256_##operation
#define WHOLE(operation) _mm256_##operation##_si256
#define SHUFFLE_PAIRS(a, b, order)                                                                 \
    _mm256_castps_si256(_mm256_shuffle_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b), order))

/* A vector is made of parts of 16 bytes, and most operations stay within those. */
VECTOR in_each_part(__m128i part)
{
    return _mm256_broadcastsi128_si256(part);
}

/* Parts that lie `distance` bytes apart. */
VECTOR load_parts(const void *first, size_t distance)
{
    return gr_load_lanes(first, (const uint8_t *)first + distance);
}

TARGET GR_INLINE void save_parts(uint8_t *first, size_t distance, vector parts)
{
    _mm_storeu_si128((__m128i *)first, _mm256_castsi256_si128(parts));
    _mm_storeu_si128((__m128i *)(first + distance), _mm256_extracti128_si256(parts, 1));
}

/* The inverse DCT has two parts of each block in a vector. */
#define BLOCKS_AT_ONCE 1

VECTOR join_blocks(const __m256i own[BLOCKS_AT_ONCE])
{
    return own[0];
}

VECTOR for_each_block(__m256i shared)
{
    return shared;
}

TARGET GR_INLINE __m256i of_block(vector all, size_t block)
{
    (void)block;
    return all;
}

/* For each block, its first part in `a` and then its first in `b`. */
VECTOR first_parts(vector a, vector b)
{
    return _mm256_permute2x128_si256(a, b, 0x20);
}

VECTOR second_parts(vector a, vector b)
{
    return _mm256_permute2x128_si256(a, b, 0x31);
}

TARGET GR_INLINE bool has_any(vector values, vector bits)
{
    return !_mm256_testz_si256(values, bits);
}

/* For each byte of `numbers`, that one of the 64 in `table`. */
VECTOR looked_up(const uint8_t *table, vector numbers)
{
    vector found[4];
    for (int i = 0; i < 4; i++)
        found[i] = _mm256_shuffle_epi8(in_each_part(_mm_loadu_si128((const __m128i *)table + i)),
                                       numbers);
    const vector is_odd = _mm256_slli_epi16(numbers, 3), is_late = _mm256_slli_epi16(numbers, 2);
    return _mm256_blendv_epi8(_mm256_blendv_epi8(found[0], found[1], is_odd),
                              _mm256_blendv_epi8(found[2], found[3], is_odd), is_late);
}

/* Each part of `totals` has one number in all its words. This sums those of the parts before. */
VECTOR sum_of_earlier_parts(vector totals)
{
    return _mm256_permute2x128_si256(totals, totals, 0x08);
}

VECTOR last_part_everywhere(vector parts)
{
    return _mm256_permute2x128_si256(parts, parts, 0x11);
}

/* A bit for each byte that is `value`. */
TARGET GR_INLINE uint64_t where_equal(const uint8_t *bytes, char value)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(gr_load(bytes), V(set1_epi8)(value)));
}

/* Copies a vector's bytes but those that are `unwanted`, and overwrites up to 32 more. */
TARGET GR_INLINE void copy_without(const uint8_t *from, uint64_t unwanted, uint8_t *to)
{
    /* The first goes without a branch, since no predictor can guess where it is. */
    static const int64_t zeros_then_ones[8] = {0, 0, 0, 0, -1, -1, -1, -1};
    const vector is_later =
        gr_load((const uint8_t *)zeros_then_ones + 32 - _tzcnt_u32((uint32_t)unwanted));
    gr_save(to, _mm256_blendv_epi8(gr_load(from), gr_load(from + 1), is_later));
    while ((unwanted = _blsr_u64(unwanted))) {
        const size_t at = (size_t)_tzcnt_u64(unwanted);
        gr_save(--to + at, gr_load(from + at + 1));
    }
}

#define KERNELS gr_avx2_jpeg
#include "loops/table.h"

#endif
