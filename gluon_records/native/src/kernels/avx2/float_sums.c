/* Weighted sums of float32 values: the halves of resampling and blurring, and warps. */
#include "avx2.h"

#include "../loops/rounding.h"

#ifdef GR_X86_64

/* `vectors` times eight sums from `x` on, which stay in registers. */
GR_AVX2 GR_INLINE void weigh_some(gr_weighted_rows r, size_t x, size_t vectors, float *out)
{
    __m256 sums[4];
    for (size_t k = 0; k < vectors; k++)
        sums[k] = _mm256_setzero_ps();
    for (size_t t = 0; t < r.taps; t++)
        for (size_t k = 0; k < vectors; k++) {
            __m256 values = _mm256_loadu_ps(r.rows[t] + x + 8 * k);
            if (r.twins)
                values = _mm256_add_ps(values, _mm256_loadu_ps(r.twins[t] + x + 8 * k));
            sums[k] = _mm256_add_ps(sums[k], gr_times(values, r.weights[t]));
        }
    for (size_t k = 0; k < vectors; k++)
        _mm256_storeu_ps(out + x + 8 * k, sums[k]);
}

/* In this and the others, a last block overlaps the one before. */
GR_AVX2 static void weigh_rows(gr_weighted_rows rows, size_t count, float *out)
{
    if (count < 8) {
        gr_portable.weigh_rows(rows, count, out);
        return;
    }
    size_t x = 0;
    for (; x + 32 <= count; x += 32)
        weigh_some(rows, x, 4, out);
    for (; x < count; x += 8)
        weigh_some(rows, x + 8 < count ? x : count - 8, 1, out);
}

/* Two pixels, each as R G B and a value of no meaning. */
GR_AVX2 GR_INLINE __m256 two_pixels(const float *low, const float *high)
{
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(low)), _mm_loadu_ps(high), 1);
}

/* A number for each of two such pixels. */
GR_AVX2 GR_INLINE __m256 two_shares(const float *first, ptrdiff_t apart)
{
    return _mm256_blend_ps(_mm256_set1_ps(first[0]), _mm256_set1_ps(first[apart]), 0xF0);
}

/* Vector k holds pixels k and k + 4. */
GR_AVX2 GR_INLINE void save_planes(const __m256 v[4], size_t channels, size_t pitch, float *out)
{
    const __m256 red_green[2] = {_mm256_unpacklo_ps(v[0], v[1]), _mm256_unpacklo_ps(v[2], v[3])};
    _mm256_storeu_ps(out, _mm256_shuffle_ps(red_green[0], red_green[1], 0x44));
    if (channels == 1)
        return;
    const __m256 blue[2] = {_mm256_unpackhi_ps(v[0], v[1]), _mm256_unpackhi_ps(v[2], v[3])};
    _mm256_storeu_ps(out + pitch, _mm256_shuffle_ps(red_green[0], red_green[1], 0xEE));
    _mm256_storeu_ps(out + 2 * pitch, _mm256_shuffle_ps(blue[0], blue[1], 0x44));
}

GR_AVX2 GR_INLINE void weigh_eight(const float *row, ptrdiff_t size, gr_float_filter f, ptrdiff_t x,
                                   __m256 sums[4])
{
    const float *pixels[8], *weights = f.weights + x * f.taps;
    for (ptrdiff_t k = 0; k < 8; k++)
        pixels[k] = row + f.firsts[x + k] * size;
    for (ptrdiff_t k = 0; k < 4; k++)
        sums[k] = _mm256_setzero_ps();
    for (ptrdiff_t t = 0, at = 0; t < f.taps; t++, at += f.step * size)
        for (ptrdiff_t k = 0; k < 4; k++) {
            const __m256 both = two_shares(weights + k * f.taps + t, 4 * f.taps);
            const __m256 values = two_pixels(pixels[k] + at, pixels[k + 4] + at);
            sums[k] = _mm256_add_ps(sums[k], _mm256_mul_ps(values, both));
        }
}

GR_AVX2 GR_INLINE void columns_with(const float *row, gr_format format, gr_float_filter f,
                                    ptrdiff_t taps, size_t pitch, float *out)
{
    f.taps = taps;
    for (ptrdiff_t next = 0; next < f.count; next += 8) {
        const ptrdiff_t x = next + 8 < f.count ? next : f.count - 8;
        __m256 sums[4];
        weigh_eight(row, format, f, x, sums);
        save_planes(sums, gr_channels_of(format), pitch, out + x);
    }
}

GR_AVX2 static void weigh_columns(const float *row, gr_format format, const gr_float_filter *f,
                                  size_t pitch, float *out)
{
#define UNROLLED(taps)                                                                             \
    case taps:                                                                                     \
        columns_with(row, format, *f, taps, pitch, out);                                           \
        break;
    if (f->count < 8) {
        gr_portable.weigh_columns(row, format, f, pitch, out);
        return;
    }
    switch (f->taps) {
        UNROLLED(2) UNROLLED(3) UNROLLED(4) UNROLLED(8)
    default:
        columns_with(row, format, *f, f->taps, pitch, out);
    }
}

/* Eight positions on one axis. Returns their whole parts. */
GR_AVX2 GR_INLINE __m256i split_eight(int64_t start, const int64_t *offsets, uint32_t kept_bits,
                                      float *fractions)
{
    __m256 halves[2];
    for (int k = 0; k < 2; k++)
        halves[k] = _mm256_castsi256_ps(_mm256_add_epi64(
            gr_load_lanes(offsets + 2 * k, offsets + 2 * k + 4), _mm256_set1_epi64x(start)));
    const __m256i bits = _mm256_castps_si256(_mm256_shuffle_ps(halves[0], halves[1], 0x88));
    const __m256i kept = _mm256_and_si256(bits, _mm256_set1_epi32((int)kept_bits));
    _mm256_storeu_ps(fractions, gr_times(_mm256_cvtepi32_ps(_mm256_srli_epi32(kept, 8)), 0x1p-24f));
    return _mm256_castps_si256(_mm256_shuffle_ps(halves[0], halves[1], 0xDD));
}

/* Where some pixels of a walk lie. They are found first, so that no load waits for its address. */
#define PLACES 128
typedef struct {
    int32_t starts[PLACES];
    float rights[PLACES], downs[PLACES];
} places;

GR_AVX2 GR_INLINE __m256 between(__m256 first, __m256 second, __m256 share)
{
    return _mm256_add_ps(first, _mm256_mul_ps(_mm256_sub_ps(second, first), share));
}

/* Pixels i and i + 4. */
GR_AVX2 GR_INLINE __m256 two_interpolated(const gr_float_walk *walk, size_t channels,
                                          const places *p, size_t i)
{
    const float *one = walk->origin + p->starts[i], *other = walk->origin + p->starts[i + 4];
    if (!walk->kept_bits)
        return two_pixels(one, other);
    const __m256 down = two_shares(p->downs + i, 4);
    __m256 sides[2];
    for (size_t side = 0; side < 2; side++, one += channels, other += channels)
        sides[side] = between(two_pixels(one, other),
                              two_pixels(one + walk->stride, other + walk->stride), down);
    return between(sides[0], sides[1], two_shares(p->rights + i, 4));
}

GR_AVX2 GR_INLINE void interpolate_with(gr_float_walk walk, size_t channels, size_t count,
                                        size_t pitch, float *out)
{
    const __m256i across = _mm256_set1_epi32((int)channels);
    const __m256i down = _mm256_set1_epi32((int)walk.stride);
    const uint32_t kept = walk.kept_bits;
    places p;
    for (size_t first = 0; first < count; first += PLACES) {
        const size_t here = count - first < PLACES ? count - first : PLACES;
        for (size_t i = 0; i < here; i += 8) {
            const size_t at = first + i + 8 < count ? first + i : count - 8;
            const __m256i x = split_eight(walk.x, walk.offsets_x + at, kept, p.rights + i);
            const __m256i y = split_eight(walk.y, walk.offsets_y + at, kept, p.downs + i);
            gr_save(p.starts + i, _mm256_add_epi32(_mm256_mullo_epi32(x, across),
                                                   _mm256_mullo_epi32(y, down)));
        }
        for (size_t i = 0; i < here; i += 8) {
            const size_t at = first + i + 8 < count ? first + i : count - 8;
            __m256 pixels[4];
            for (size_t k = 0; k < 4; k++)
                pixels[k] = two_interpolated(&walk, channels, &p, i + k);
            save_planes(pixels, channels, pitch, out + at);
        }
    }
}

GR_AVX2 static void interpolate_floats(gr_float_walk walk, size_t count, size_t pitch, float *out)
{
    if (count < 8 || walk.rows * walk.stride > INT32_MAX)
        gr_portable.interpolate_floats(walk, count, pitch, out);
    else if (walk.channels == 3)
        interpolate_with(walk, 3, count, pitch, out);
    else
        interpolate_with(walk, 1, count, pitch, out);
}

GR_AVX2 static void widen_levels(const uint8_t *levels, size_t count, float *out)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        const __m256i whole = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(levels + i)));
        _mm256_storeu_ps(out + i, _mm256_cvtepi32_ps(whole));
    }
    gr_portable.widen_levels(levels + i, count - i, out + i);
}

GR_AVX2 static void round_to_levels(const float *values, size_t count, float factor, uint8_t *out)
{
    gr_round_to_levels_loop(values, count, factor, out);
}

GR_AVX2 static void weigh_whole_rows(gr_weighted_rows rows, size_t count, uint8_t *out)
{
    gr_weigh_whole_rows_loop(rows, count, out);
}

void gr_avx2_float_sums(gr_kernel_table *table)
{
    table->weigh_rows = weigh_rows;
    table->weigh_columns = weigh_columns;
    table->interpolate_floats = interpolate_floats;
    table->widen_levels = widen_levels;
    table->round_to_levels = round_to_levels;
    table->weigh_whole_rows = weigh_whole_rows;
}

#endif
