/* Interpolating an RGBX image along a line. */
#include "avx2.h"

#ifdef GR_X86_64

/* Two pixels, one in each lane. */
GR_AVX2 GR_INLINE __m256i two_pixels(gr_walk *l, int taps)
{
    const gr_walk a = *l;
    gr_advance(l);
    const __m256i across = gr_load_lanes(gr_walk_weights(l, a.x), gr_walk_weights(l, l->x));
    const __m256i down = gr_load_lanes(gr_walk_weights(l, a.y), gr_walk_weights(l, l->y));
    const __m256i left = _mm256_shuffle_epi32(across, 0),
                  right = _mm256_shuffle_epi32(across, 0x55);
    const uint8_t *first = gr_walk_pixel(&a), *second = gr_walk_pixel(l);
    gr_advance(l);
    __m256i rows[4], total = _mm256_set1_epi32(l->rounding);
    for (int r = 0; r < taps; r++) {
        const __m256i pixels = gr_load_lanes(first + r * l->stride, second + r * l->stride);
        rows[r] = _mm256_madd_epi16(gr_pixel_pair(pixels, 4, 0), left);
        if (taps == 4)
            rows[r] =
                _mm256_add_epi32(rows[r], _mm256_madd_epi16(gr_pixel_pair(pixels, 4, 1), right));
    }
    for (int r = 0; r < taps; r += 2) {
        const __m256i pairs = _mm256_blend_epi16(_mm256_srli_epi32(rows[r], 8),
                                                 _mm256_slli_epi32(rows[r + 1], 8), 0xAA);
        const __m256i weights =
            r ? _mm256_shuffle_epi32(down, 0x55) : _mm256_shuffle_epi32(down, 0);
        total = _mm256_add_epi32(total, _mm256_madd_epi16(pairs, weights));
    }
    return _mm256_srai_epi32(total, 20);
}

GR_AVX2 static void interpolate(gr_walk l, int taps, size_t count, uint8_t *out)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const __m256i a = taps == 4 ? two_pixels(&l, 4) : two_pixels(&l, 2);
        const __m256i b = taps == 4 ? two_pixels(&l, 4) : two_pixels(&l, 2);
        const __m256i words = _mm256_packs_epi32(a, b), bytes = _mm256_packus_epi16(words, words);
        _mm_storeu_si128((__m128i *)(out + 4 * i),
                         _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes),
                                            _mm256_extracti128_si256(bytes, 1)));
    }
    gr_portable.interpolate(l, taps, count - i, out + 4 * i);
}

/* Eight positions on one axis. Their fractions are offset by a half, to be compared as signed. */
typedef struct {
    __m256i fractions, fraction_step, whole_step, unit;
} eight;

/* Adds the positions' whole parts to `offsets`, at `unit` bytes each. */
GR_AVX2 GR_INLINE eight eight_from(int64_t at, int64_t step, int64_t unit, __m256i *offsets)
{
    const __m256i four = _mm256_setr_epi64x(at, at + step, at + 4 * step, at + 5 * step);
    const __m256 a = _mm256_castsi256_ps(four);
    const __m256 b = _mm256_castsi256_ps(_mm256_add_epi64(four, _mm256_set1_epi64x(2 * step)));
    const __m256i low = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88));
    const __m256i high = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD));
    const __m256i units = _mm256_set1_epi32((int)unit);
    *offsets = _mm256_add_epi32(*offsets, _mm256_mullo_epi32(high, units));
    return (eight){_mm256_xor_si256(low, _mm256_set1_epi32(INT32_MIN)),
                   _mm256_set1_epi32((int)(8 * step)),
                   _mm256_set1_epi32((int)((8 * step >> 32) * unit)), units};
}

/* Returns the positions' 32nds, and moves them and `offsets` on. */
GR_AVX2 GR_INLINE __m256i take_32nds(eight *e, __m256i *offsets)
{
    const __m256i before = e->fractions;
    e->fractions = _mm256_add_epi32(before, e->fraction_step);
    const __m256i carry = _mm256_and_si256(_mm256_cmpgt_epi32(before, e->fractions), e->unit);
    *offsets = _mm256_add_epi32(*offsets, _mm256_add_epi32(e->whole_step, carry));
    return _mm256_xor_si256(_mm256_srli_epi32(before, 27), _mm256_set1_epi32(16));
}

/* The pixels at offsets 0, 1, 4 and 5, each blended with its right neighbour. */
GR_AVX2 GR_INLINE __m256i four_across(const uint8_t *row, const uint32_t *offsets, __m256i weights)
{
#define PAIR(i) _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)(row + offsets[i])))
    const __m256i pairs = _mm256_blend_epi32(_mm256_blend_epi32(PAIR(0), PAIR(1), 0x0C),
                                             _mm256_blend_epi32(PAIR(4), PAIR(5), 0xC0), 0xF0);
    const __m128i order = _mm_setr_epi8(0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15);
    return _mm256_maddubs_epi16(_mm256_shuffle_epi8(pairs, _mm256_broadcastsi128_si256(order)),
                                weights);
}

/* The low word of each of those four pixels' dwords, once for each channel. */
GR_AVX2 GR_INLINE __m256i for_channels(__m256i dwords, int half)
{
    const int64_t first = 0x0100010001000100 + half * 0x0808080808080808;
    const int64_t second = first + 0x0404040404040404;
    return _mm256_shuffle_epi8(dwords, _mm256_setr_epi64x(first, second, first, second));
}

/* With weights in 32nds, bytes and words hold the arithmetic of `interpolate` exactly. */
GR_AVX2 static void interpolate_in_32nds(gr_walk l, int64_t rows, size_t count, uint8_t *out)
{
    const uint8_t *corner = l.origin - GR_BORDER * (l.stride + 4);
    const int64_t last = (rows + 2 * GR_BORDER - 1) * l.stride;
    if (last > INT32_MAX || llabs(l.step_x) + llabs(l.step_y) > GR_ONE << 24) {
        interpolate(l, 2, count, out);
        return;
    }
    __m256i next = _mm256_set1_epi32((int)(l.origin - corner));
    eight x = eight_from(l.x, l.step_x, 4, &next), y = eight_from(l.y, l.step_y, l.stride, &next);
    uint32_t offsets[2][8];
    /* Pixels after the line's end may lie outside the image. */
    gr_save(offsets[0], _mm256_min_epu32(next, _mm256_set1_epi32((int)last)));
    for (size_t i = 0; i < count; i += 8) {
        const __m256i right = take_32nds(&x, &next), below = take_32nds(&y, &next);
        gr_save(offsets[~i / 8 % 2], _mm256_min_epu32(next, _mm256_set1_epi32((int)last)));
        const __m256i across = /* the bytes 32 - right and right */
            _mm256_add_epi32(_mm256_mullo_epi16(right, _mm256_set1_epi32(255)),
                             _mm256_set1_epi32(32));
        const __m256i down = _mm256_slli_epi32(below, 10);
        __m256i words[2];
        for (int half = 0; half < 2; half++) {
            const uint32_t *own = offsets[i / 8 % 2] + 2 * half;
            const __m256i weights = for_channels(across, half);
            const __m256i upper = four_across(corner, own, weights);
            const __m256i lower = four_across(corner + l.stride, own, weights);
            const __m256i rise = _mm256_sub_epi16(lower, upper);
            const __m256i part =
                _mm256_mulhi_epi16(_mm256_add_epi16(rise, rise), for_channels(down, half));
            words[half] = /* divided by 32, and rounded */
                _mm256_mulhrs_epi16(_mm256_add_epi16(upper, part), _mm256_set1_epi16(1024));
        }
        gr_save(out + 4 * i, _mm256_packus_epi16(words[0], words[1]));
    }
}

GR_AVX2 static void blend_warped_rows(const int16_t *upper, const int16_t *lower, int phase,
                                      size_t count, uint8_t *levels)
{
    if (count < 32) {
        gr_portable.blend_warped_rows(upper, lower, phase, count, levels);
        return;
    }
    const __m256i share = gr_words(phase * 32);
    for (size_t next = 0; next < count; next += 32) {
        const size_t x = next + 32 < count ? next : count - 32;
        __m256i words[2];
        for (size_t k = 0; k < 2; k++) {
            const __m256i start = gr_load(upper + x + 16 * k);
            const __m256i rise = _mm256_sub_epi16(gr_load(lower + x + 16 * k), start);
            const __m256i part = _mm256_mulhi_epi16(_mm256_add_epi16(rise, rise), share);
            words[k] = _mm256_srai_epi16(_mm256_add_epi16(start, part), 6);
        }
        const __m256i packed = _mm256_packus_epi16(words[0], words[1]);
        gr_save(levels + x, _mm256_permute4x64_epi64(packed, 0xD8));
    }
}

void gr_avx2_warp(gr_kernel_table *table)
{
    table->blend_warped_rows = blend_warped_rows;
    table->interpolate = interpolate;
    table->interpolate_in_32nds = interpolate_in_32nds;
}

#endif
