#include "kernels.h"

/* Each vector kernel returns how many pixels it has done. A last block overlaps the one before. */
#if defined(GR_X86_VECTORS)
GR_AVX2 GR_INLINE void split_with(const uint8_t *row, size_t count, bool reversed, int size,
                                  size_t pitch, uint8_t *planes)
{
    const int first = reversed ? 3 * size : 0, step = reversed ? -size : size;
#define FOUR(c) first + c, first + step + c, first + 2 * step + c, first + 3 * step + c
    const __m256i by_channel =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(FOUR(0), FOUR(1), FOUR(2), -1, -1, -1, -1));
    for (size_t next = 0; next < count; next += 32) {
        const size_t x = next + 32 < count ? next : count - 32;
        const uint8_t *at = row + (reversed ? count - 4 - x : x) * size;
        __m256i v[4];
        for (int k = 0; k < 4; k++)
            v[k] = _mm256_shuffle_epi8(gr_load_lanes(at + 4 * k * step, at + (4 * k + 16) * step),
                                       by_channel);
        const __m256i red_green[2] = {_mm256_unpacklo_epi32(v[0], v[1]),
                                      _mm256_unpacklo_epi32(v[2], v[3])};
        gr_save(planes + x, _mm256_unpacklo_epi64(red_green[0], red_green[1]));
        gr_save(planes + pitch + x, _mm256_unpackhi_epi64(red_green[0], red_green[1]));
        gr_save(planes + 2 * pitch + x, _mm256_unpacklo_epi64(_mm256_unpackhi_epi32(v[0], v[1]),
                                                              _mm256_unpackhi_epi32(v[2], v[3])));
    }
}

GR_AVX2 static size_t split_vectors(const uint8_t *row, size_t count, bool reversed,
                                    gr_format format, size_t pitch, uint8_t *planes)
{
    if (count < 32)
        return 0;
#define SPLIT(reversed, size) split_with(row, count, reversed, size, pitch, planes)
    if (format == GR_RGB)
        reversed ? SPLIT(true, GR_RGB) : SPLIT(false, GR_RGB);
    else
        reversed ? SPLIT(true, GR_RGBX) : SPLIT(false, GR_RGBX);
    return count;
}

GR_AVX2 static size_t join_vectors(const uint8_t *planes, size_t pitch, size_t count, uint8_t *row)
{
    if (count < 32)
        return 0;
    const __m256i order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7), zero = _mm256_setzero_si256();
    for (size_t next = 0; next < count; next += 32) {
        const size_t x = next + 32 < count ? next : count - 32;
        __m256i v[3];
        for (size_t c = 0; c < 3; c++)
            v[c] = _mm256_permutevar8x32_epi32(gr_load(planes + c * pitch + x), order);
        const __m256i red_green[2] = {_mm256_unpacklo_epi8(v[0], v[1]),
                                      _mm256_unpackhi_epi8(v[0], v[1])};
        const __m256i blue[2] = {_mm256_unpacklo_epi8(v[2], zero),
                                 _mm256_unpackhi_epi8(v[2], zero)};
        for (size_t k = 0; k < 2; k++) {
            gr_save(row + 4 * x + 64 * k, _mm256_unpacklo_epi16(red_green[k], blue[k]));
            gr_save(row + 4 * x + 64 * k + 32, _mm256_unpackhi_epi16(red_green[k], blue[k]));
        }
    }
    return count;
}
#elif defined(GR_NEON)
static size_t split_vectors(const uint8_t *row, size_t count, bool reversed, gr_format format,
                            size_t pitch, uint8_t *planes)
{
    if (count < 16)
        return 0;
    static const uint8_t backwards[16] = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
    const uint8x16_t order = vld1q_u8(backwards);
    for (size_t next = 0; next < count; next += 16) {
        const size_t x = next + 16 < count ? next : count - 16;
        const uint8_t *at = row + (reversed ? count - 16 - x : x) * format;
        uint8x16x3_t v;
        if (format == GR_RGB)
            v = vld3q_u8(at);
        else {
            const uint8x16x4_t all = vld4q_u8(at);
            for (size_t c = 0; c < 3; c++)
                v.val[c] = all.val[c];
        }
        for (size_t c = 0; c < 3; c++)
            vst1q_u8(planes + c * pitch + x, reversed ? vqtbl1q_u8(v.val[c], order) : v.val[c]);
    }
    return count;
}

static size_t join_vectors(const uint8_t *planes, size_t pitch, size_t count, uint8_t *row)
{
    size_t x = 0;
    for (; x + 16 <= count; x += 16) {
        const uint8x16x4_t v = {{vld1q_u8(planes + x), vld1q_u8(planes + pitch + x),
                                 vld1q_u8(planes + 2 * pitch + x), vdupq_n_u8(0)}};
        vst4q_u8(row + 4 * x, v);
    }
    return x;
}
#endif

void gr_split_row(const uint8_t *row, size_t count, bool reversed, gr_format format, size_t pitch,
                  uint8_t *restrict planes)
{
    if (format == GR_GREY && !reversed)
        memcpy(planes, row, count);
    else if (format == GR_GREY ||
             !GR_BY_VECTORS(split_vectors(row, count, reversed, format, pitch, planes)))
        for (size_t c = 0; c < gr_channels_of(format); c++)
            for (size_t x = 0; x < count; x++)
                planes[c * pitch + x] = row[(reversed ? count - 1 - x : x) * format + c];
}

void gr_join_row(const uint8_t *planes, size_t pitch, size_t count, uint8_t *restrict row)
{
    for (size_t x = GR_BY_VECTORS(join_vectors(planes, pitch, count, row)); x < count; x++)
        for (size_t c = 0; c < 4; c++)
            row[4 * x + c] = c < 3 ? planes[c * pitch + x] : 0;
}
