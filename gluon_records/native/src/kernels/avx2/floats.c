/* Work on float32 images. */
#include "avx2.h"

#include "../loops/floats.h"

#ifdef GR_X86_64

GR_AVX2 static void change_float_colour(const gr_operation *op, const gr_floats *image)
{
    gr_change_float_colour_loops(op, image);
}

/* A whole turn of six sixths where `angle` has reached `limit`, and otherwise 0. */
GR_AVX2 GR_INLINE __m256 turn_from(__m256 angle, float limit)
{
    const __m256 has_reached = _mm256_cmp_ps(angle, _mm256_set1_ps(limit), _CMP_GE_OQ);
    return _mm256_and_ps(has_reached, _mm256_set1_ps(6.f));
}

GR_AVX2 GR_INLINE __m256 hue_values(__m256 angle, __m256 low, __m256 range)
{
    const __m256 whole_turns = _mm256_add_ps(turn_from(angle, 6.f), turn_from(angle, 12.f));
    const __m256 centred = gr_plus(_mm256_sub_ps(angle, whole_turns), -3.f);
    const __m256 distance = _mm256_andnot_ps(_mm256_set1_ps(-0.f), centred);
    const __m256 rise = _mm256_mul_ps(gr_plus(distance, -1.f), range);
    return _mm256_add_ps(low, _mm256_min_ps(_mm256_max_ps(rise, _mm256_setzero_ps()), range));
}

GR_AVX2 GR_INLINE __m256 where_equal(__m256 one, __m256 other, __m256 then, __m256 otherwise)
{
    return _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps(one, other, _CMP_EQ_OQ));
}

GR_AVX2 static void turn_float_hue(float *r, float *g, float *b, size_t count, float sixths)
{
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        const __m256 red = _mm256_loadu_ps(r + i), green = _mm256_loadu_ps(g + i);
        const __m256 blue = _mm256_loadu_ps(b + i);
        const __m256 high = _mm256_max_ps(_mm256_max_ps(red, green), blue);
        const __m256 low = _mm256_min_ps(_mm256_min_ps(red, green), blue);
        const __m256 range = _mm256_sub_ps(high, low);
        const __m256 if_red = _mm256_add_ps(_mm256_sub_ps(green, blue), gr_times(range, 6.f));
        const __m256 if_green = _mm256_add_ps(_mm256_sub_ps(blue, red), gr_times(range, 2.f));
        const __m256 if_blue = _mm256_add_ps(_mm256_sub_ps(red, green), gr_times(range, 4.f));
        const __m256 position =
            where_equal(high, red, if_red, where_equal(high, green, if_green, if_blue));
        const __m256 divisor = where_equal(range, _mm256_setzero_ps(), _mm256_set1_ps(1.f), range);
        const __m256 angle = gr_plus(_mm256_div_ps(position, divisor), sixths);
        _mm256_storeu_ps(r + i, hue_values(angle, low, range));
        _mm256_storeu_ps(g + i, hue_values(gr_plus(angle, 4.f), low, range));
        _mm256_storeu_ps(b + i, hue_values(gr_plus(angle, 2.f), low, range));
    }
    gr_portable.turn_float_hue(r + i, g + i, b + i, count - i, sixths);
}

GR_AVX2 static void rescale(float *values, size_t count, gr_rescaling rescaling)
{
    gr_rescale_loop(values, count, rescaling);
}

GR_AVX2 static void add_weighted(const float *row, const float *twin, float weight, size_t count,
                                 float *sums)
{
    gr_add_weighted_loop(row, twin, weight, count, sums);
}

GR_AVX2 GR_INLINE __m256 between(__m256 first, __m256 second, __m256 share)
{
    return _mm256_add_ps(first, _mm256_mul_ps(_mm256_sub_ps(second, first), share));
}

/* Those of eight positions, in the order 0, 1, 4, 5, 2, 3, 6, 7. */
GR_AVX2 GR_INLINE __m256 fractions_of(int64_t start, const int64_t *offsets, uint32_t kept_bits)
{
    const __m256 lows = _mm256_shuffle_ps(_mm256_castsi256_ps(gr_load(offsets)),
                                          _mm256_castsi256_ps(gr_load(offsets + 4)), 0x88);
    const __m256i bits = _mm256_add_epi32(_mm256_castps_si256(lows), _mm256_set1_epi32((int)start));
    const __m256i kept = _mm256_and_si256(bits, _mm256_set1_epi32((int)kept_bits));
    return gr_times(_mm256_cvtepi32_ps(_mm256_srli_epi32(kept, 8)), 0x1p-24f);
}

/* The values of four pixels, each followed by its right neighbour's. Gathering is slower. */
GR_AVX2 GR_INLINE __m256 four_pairs(const float *const pixels[4], size_t at)
{
#define PAIR(k) _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)(pixels[k] + at)))
    return _mm256_castsi256_ps(_mm256_blend_epi32(_mm256_blend_epi32(PAIR(0), PAIR(1), 0x0C),
                                                  _mm256_blend_epi32(PAIR(2), PAIR(3), 0xC0), 0xF0));
}

GR_AVX2 static void interpolate_floats(gr_float_walk walk, size_t count, size_t pitch, float *out)
{
    if (count < 8) {
        gr_portable.interpolate_floats(walk, count, pitch, out);
        return;
    }
    for (size_t next = 0; next < count; next += 8) {
        const size_t i = next + 8 < count ? next : count - 8;
        const __m256 right = fractions_of(walk.x, walk.offsets_x + i, walk.kept_bits);
        const __m256 down = fractions_of(walk.y, walk.offsets_y + i, walk.kept_bits);
        const __m256 downs[2] = {_mm256_unpacklo_ps(down, down), _mm256_unpackhi_ps(down, down)};
        const float *pixels[8];
        for (size_t k = 0; k < 8; k++)
            pixels[k] = gr_float_walk_pixel(&walk, i + k);
        for (size_t c = 0; c < walk.channels; c++) {
            const size_t upper = c * walk.pitch, lower = upper + (size_t)walk.stride;
            __m256 pairs[2];
            for (size_t half = 0; half < 2; half++)
                pairs[half] = between(four_pairs(pixels + 4 * half, upper),
                                      four_pairs(pixels + 4 * half, lower), downs[half]);
            const __m256 values = between(_mm256_shuffle_ps(pairs[0], pairs[1], 0x88),
                                          _mm256_shuffle_ps(pairs[0], pairs[1], 0xDD), right);
            gr_save(out + c * pitch + i, _mm256_permute4x64_epi64(_mm256_castps_si256(values), 0xD8));
        }
    }
}

void gr_avx2_floats(gr_kernel_table *table)
{
    table->change_float_colour = change_float_colour;
    table->turn_float_hue = turn_float_hue;
    table->rescale = rescale;
    table->add_weighted = add_weighted;
    table->interpolate_floats = interpolate_floats;
}

#endif
