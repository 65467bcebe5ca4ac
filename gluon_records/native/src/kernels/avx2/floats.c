/* Changes of each float32 pixel by itself. */
#include "avx2.h"

#include "../loops/floats.h"

#ifdef GR_X86_64

GR_AVX2 static void change_float_colour(const gr_operation *op, const gr_floats *image)
{
    gr_change_float_colour_loops(op, image);
}

GR_AVX2 static void rescale(float *values, size_t count, gr_rescaling rescaling)
{
    gr_rescale_loop(values, count, rescaling);
}

/* Eight levels, the even ones in the low lane and the odd ones in the high. */
GR_AVX2 GR_INLINE __m256 eight_floats(const uint8_t *levels)
{
    const __m256i bytes = _mm256_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)levels));
    const __m256i order =
        _mm256_or_si256(_mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7), _mm256_set1_epi32(-256));
    return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, order));
}

GR_AVX2 GR_INLINE __m256 mapped(const float row[4], const __m256 rgb[3])
{
    const __m256 red_green = _mm256_add_ps(gr_times(rgb[0], row[0]), gr_times(rgb[1], row[1]));
    return gr_plus(_mm256_add_ps(red_green, gr_times(rgb[2], row[2])), row[3]);
}

GR_AVX2 static void map_to_pixels(const uint8_t *planes, size_t pitch, size_t count,
                                  const gr_colour_map *shared, float *out)
{
    if (count < 8) {
        gr_portable.map_to_pixels(planes, pitch, count, shared, out);
        return;
    }
    const gr_colour_map map = *shared;
    const __m256 zero = _mm256_setzero_ps();
    for (size_t next = 0; next < count; next += 8) {
        const size_t x = next + 8 < count ? next : count - 8;
        const __m256 rgb[3] = {eight_floats(planes + x), eight_floats(planes + pitch + x),
                               eight_floats(planes + 2 * pitch + x)};
        const __m256 red = mapped(map.rows[0], rgb), green = mapped(map.rows[1], rgb);
        const __m256 blue = mapped(map.rows[2], rgb);
        const __m256 firsts[2] = {_mm256_unpacklo_ps(red, green), _mm256_unpackhi_ps(red, green)};
        const __m256 lasts[2] = {_mm256_unpacklo_ps(blue, zero), _mm256_unpackhi_ps(blue, zero)};
        for (size_t k = 0; k < 2; k++) {
            float *four = out + 4 * x + 16 * k;
            _mm256_storeu_ps(four, _mm256_shuffle_ps(firsts[k], lasts[k], 0x44));
            _mm256_storeu_ps(four + 8, _mm256_shuffle_ps(firsts[k], lasts[k], 0xEE));
        }
    }
}

void gr_avx2_floats(gr_kernel_table *table)
{
    table->change_float_colour = change_float_colour;
    table->map_to_pixels = map_to_pixels;
    table->rescale = rescale;
}

#endif
