/* The JPEG decoder's kernels for AVX-512. avx2.c says what each of these operations does. */
#include "../../kernels/avx2/avx2.h"
#include "variants.h"

#ifdef GR_AVX512

typedef __m512i vector;
#define TARGET GR_TARGET("avx2,fma,bmi,bmi2,popcnt,avx512f,avx512bw,avx512vbmi,avx512vbmi2")
#define VECTOR TARGET GR_INLINE vector
#define V(operation) _mm512_##operation
#define WHOLE(operation) _mm512_##operation##_si512
#define SHUFFLE_PAIRS(a, b, order)                                                                 \
    _mm512_castps_si512(_mm512_shuffle_ps(_mm512_castsi512_ps(a), _mm512_castsi512_ps(b), order))

VECTOR in_each_part(__m128i part)
{
    return _mm512_broadcast_i32x4(part);
}

VECTOR load_parts(const void *first, size_t distance)
{
    const uint8_t *bytes = first;
    vector parts = _mm512_castsi128_si512(_mm_loadu_si128(first));
    parts = _mm512_inserti32x4(parts, _mm_loadu_si128((const __m128i *)(bytes + distance)), 1);
    parts = _mm512_inserti32x4(parts, _mm_loadu_si128((const __m128i *)(bytes + 2 * distance)), 2);
    return _mm512_inserti32x4(parts, _mm_loadu_si128((const __m128i *)(bytes + 3 * distance)), 3);
}

TARGET GR_INLINE void save_parts(uint8_t *first, size_t distance, vector parts)
{
    _mm_storeu_si128((__m128i *)first, _mm512_castsi512_si128(parts));
    _mm_storeu_si128((__m128i *)(first + distance), _mm512_extracti32x4_epi32(parts, 1));
    _mm_storeu_si128((__m128i *)(first + 2 * distance), _mm512_extracti32x4_epi32(parts, 2));
    _mm_storeu_si128((__m128i *)(first + 3 * distance), _mm512_extracti32x4_epi32(parts, 3));
}

#define BLOCKS_AT_ONCE 2

VECTOR join_blocks(const __m256i own[BLOCKS_AT_ONCE])
{
    return _mm512_inserti64x4(_mm512_castsi256_si512(own[0]), own[1], 1);
}

VECTOR for_each_block(__m256i shared)
{
    return _mm512_broadcast_i64x4(shared);
}

TARGET GR_INLINE __m256i of_block(vector all, size_t block)
{
    return block ? _mm512_extracti64x4_epi64(all, 1) : _mm512_castsi512_si256(all);
}

VECTOR first_parts(vector a, vector b)
{
    return _mm512_permutex2var_epi64(a, _mm512_set_epi64(13, 12, 5, 4, 9, 8, 1, 0), b);
}

VECTOR second_parts(vector a, vector b)
{
    return _mm512_permutex2var_epi64(a, _mm512_set_epi64(15, 14, 7, 6, 11, 10, 3, 2), b);
}

TARGET GR_INLINE bool has_any(vector values, vector bits)
{
    return _mm512_test_epi64_mask(values, bits) != 0;
}

VECTOR looked_up(const uint8_t *table, vector numbers)
{
    return _mm512_permutexvar_epi8(numbers, _mm512_loadu_si512(table));
}

VECTOR sum_of_earlier_parts(vector totals)
{
    const vector zero = _mm512_setzero_si512();
    const vector one_before = _mm512_alignr_epi64(totals, zero, 6);
    const vector own_and_one_before = _mm512_add_epi16(totals, one_before);
    return _mm512_add_epi16(one_before, _mm512_alignr_epi64(own_and_one_before, zero, 4));
}

VECTOR last_part_everywhere(vector parts)
{
    return _mm512_shuffle_i32x4(parts, parts, 0xFF);
}

TARGET GR_INLINE uint64_t where_equal(const uint8_t *bytes, char value)
{
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(bytes), _mm512_set1_epi8(value));
}

/* Not the form that stores by itself, which is very slow on Zen 4. */
TARGET GR_INLINE void copy_without(const uint8_t *from, uint64_t unwanted, uint8_t *to)
{
    const vector bytes = _mm512_loadu_si512(from);
    _mm512_storeu_si512(to, _mm512_mask_compress_epi8(bytes, ~unwanted, bytes));
}

#define KERNELS gr_avx512_jpeg
#include "loops/table.h"

#endif
