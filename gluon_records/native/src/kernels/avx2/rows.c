/* Copying rows between interleaved pixels and planes. A last block overlaps the one before. */
#include "avx2.h"

#include "../loops/interleave.h"

#ifdef GR_X86_64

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

GR_AVX2 static void copy_planes(const uint8_t *row, size_t row_pitch, size_t channels, size_t count,
                                bool reversed, size_t pitch, uint8_t *planes)
{
    if (count < 32) {
        gr_portable.copy_planes(row, row_pitch, channels, count, reversed, pitch, planes);
        return;
    }
    const __m256i backwards = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0));
    for (size_t c = 0; c < channels; c++, row += row_pitch, planes += pitch)
        for (size_t next = 0; next < count; next += 32) {
            const size_t x = next + 32 < count ? next : count - 32;
            const uint8_t *mirrored = row + count - 32 - x;
            gr_save(planes + x,
                    reversed ? _mm256_shuffle_epi8(gr_load_lanes(mirrored + 16, mirrored), backwards)
                             : gr_load(row + x));
        }
}

GR_AVX2 static void split_row(const uint8_t *row, size_t count, bool reversed, gr_format format,
                              size_t pitch, uint8_t *planes)
{
    if (format == GR_GREY || count < 32) {
        gr_portable.split_row(row, count, reversed, format, pitch, planes);
        return;
    }
#define SPLIT(reversed, size) split_with(row, count, reversed, size, pitch, planes)
    if (format == GR_RGB)
        reversed ? SPLIT(true, GR_RGB) : SPLIT(false, GR_RGB);
    else
        reversed ? SPLIT(true, GR_RGBX) : SPLIT(false, GR_RGBX);
}

GR_AVX2 static void join_row(const uint8_t *planes, size_t pitch, size_t count, uint8_t *row)
{
    if (count < 32) {
        gr_portable.join_row(planes, pitch, count, row);
        return;
    }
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
}

GR_AVX2 static void interleave(const uint8_t *planes, size_t pitch, size_t count, uint8_t *out)
{
    gr_interleave_loop(planes, pitch, count, out);
}

void gr_avx2_rows(gr_kernel_table *table)
{
    table->split_row = split_row;
    table->copy_planes = copy_planes;
    table->join_row = join_row;
    table->interleave = interleave;
}

#endif
