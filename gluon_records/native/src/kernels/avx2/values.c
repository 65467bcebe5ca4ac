/* The floating-point values of a batch. */
#include "avx2.h"

#include "../../platform/half_floats.h"

#ifdef GR_X86_64
#define WITH_F16C GR_TARGET("avx2,fma,f16c")

/* Almost always the quotient as a division rounds it, and several times quicker. */
GR_AVX2 GR_INLINE __m256 divided(__m256 value, const float reciprocal[2])
{
    return _mm256_fmadd_ps(value, _mm256_set1_ps(reciprocal[0]), gr_times(value, reciprocal[1]));
}

GR_AVX2 GR_INLINE __m256 computed(const uint8_t *levels, const gr_factors *f)
{
    const __m256i whole = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)levels));
    const __m256 share = divided(_mm256_cvtepi32_ps(whole), f->by_divisor);
    return divided(gr_plus(share, -f->mean), f->by_deviation);
}

GR_AVX2 static size_t compute_values(const uint8_t *levels, size_t count, const gr_factors *shared,
                                     bool past_cache, float *out)
{
    const gr_factors factors = *shared;
    size_t i = 0;
    if (past_cache && ((uintptr_t)out | count * sizeof *out) % 64 == 0)
        for (; i < count; i += 16) {
            _mm256_stream_ps(out + i, computed(levels + i, &factors));
            _mm256_stream_ps(out + i + 8, computed(levels + i + 8, &factors));
        }
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(out + i, computed(levels + i, &factors));
    return i;
}

WITH_F16C GR_INLINE __m128i halves_of(__m256 values)
{
    return _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
}

WITH_F16C static size_t compute_halves(const uint8_t *levels, size_t count,
                                       const gr_factors *shared, bool past_cache, uint16_t *out)
{
    const gr_factors factors = *shared;
    size_t i = 0;
    if (past_cache && ((uintptr_t)out | count * sizeof *out) % 64 == 0)
        for (; i < count; i += 32)
            for (size_t k = 0; k < 32; k += 8)
                _mm_stream_si128((__m128i *)(out + i + k),
                                 halves_of(computed(levels + i + k, &factors)));
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((__m128i *)(out + i), halves_of(computed(levels + i, &factors)));
    return i;
}

/* From eight values of each plane to their eight pixels. Each value first moves to the place that
 * it will have in one of the three vectors. */
GR_AVX2 GR_INLINE void interleave(__m256 v[3])
{
    const __m256 r = _mm256_permutevar8x32_ps(v[0], _mm256_setr_epi32(0, 3, 6, 1, 4, 7, 2, 5));
    const __m256 g = _mm256_permutevar8x32_ps(v[1], _mm256_setr_epi32(5, 0, 3, 6, 1, 4, 7, 2));
    const __m256 b = _mm256_permutevar8x32_ps(v[2], _mm256_setr_epi32(2, 5, 0, 3, 6, 1, 4, 7));
    v[0] = _mm256_blend_ps(_mm256_blend_ps(r, g, 0x92), b, 0x24);
    v[1] = _mm256_blend_ps(_mm256_blend_ps(b, r, 0x92), g, 0x24);
    v[2] = _mm256_blend_ps(_mm256_blend_ps(g, b, 0x92), r, 0x24);
}

/* Returns where the next eight go. */
WITH_F16C GR_INLINE uint8_t *store_eight(__m256 values, bool is_half, bool streams, uint8_t *out)
{
    if (is_half) {
        const __m128i halves = halves_of(values);
        if (streams)
            _mm_stream_si128((__m128i *)out, halves);
        else
            _mm_storeu_si128((__m128i *)out, halves);
        return out + sizeof halves;
    }
    if (streams)
        _mm256_stream_ps((float *)out, values);
    else
        _mm256_storeu_ps((float *)out, values);
    return out + sizeof values;
}

WITH_F16C static void store_values(const float *planes, size_t pitch, size_t count,
                                   gr_value_format format, void *out)
{
    const size_t size = count * format.channels * (format.is_half ? 2 : 4);
    const bool streams = format.past_cache && ((uintptr_t)out | size) % 64 == 0;
    size_t i = 0;
    if (format.channels == 1)
        for (; i + 8 <= count; i += 8)
            out = store_eight(_mm256_loadu_ps(planes + i), format.is_half, streams, out);
    else
        for (__m256 v[3]; i + 8 <= count; i += 8) {
            for (size_t c = 0; c < 3; c++)
                v[c] = _mm256_loadu_ps(planes + c * pitch + i);
            interleave(v);
            for (size_t c = 0; c < 3; c++)
                out = store_eight(v[c], format.is_half, streams, out);
        }
    if (i < count)
        gr_portable.store_values(planes + i, pitch, count - i, format, out);
}

GR_AVX2 static void blend_values(const float *own, const float *other, size_t count, double share,
                                 bool past_cache, float *out)
{
    const float kept = (float)share, rest = (float)(1 - share);
    const bool is_whole_lines = ((uintptr_t)out | count * sizeof *out) % 64 == 0;
    if (!past_cache || !is_whole_lines) {
        gr_portable.blend_values(own, other, count, share, past_cache, out);
        return;
    }
    for (size_t i = 0; i < count; i += 8)
        _mm256_stream_ps(out + i, _mm256_add_ps(gr_times(_mm256_loadu_ps(own + i), kept),
                                                gr_times(_mm256_loadu_ps(other + i), rest)));
}

WITH_F16C GR_INLINE __m256 rounded_if(bool rounds, __m256 values)
{
    return rounds ? _mm256_cvtph_ps(halves_of(values)) : values;
}

WITH_F16C GR_INLINE __m256 weighed(const uint16_t *halves, __m256 weight, bool rounds)
{
    const __m256 values = _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)halves));
    return rounded_if(rounds, _mm256_mul_ps(values, weight));
}

WITH_F16C static void blend_halves(const uint16_t *own, const uint16_t *other, size_t count,
                                   double share, bool rounds, uint16_t *out)
{
    const __m256 kept = rounded_if(rounds, _mm256_set1_ps((float)share));
    const __m256 rest = rounded_if(rounds, _mm256_set1_ps((float)(1 - share)));
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        const __m256 sums =
            _mm256_add_ps(weighed(own + i, kept, rounds), weighed(other + i, rest, rounds));
        store_eight(sums, true, false, (uint8_t *)(out + i));
    }
    gr_portable.blend_halves(own + i, other + i, count - i, share, rounds, out + i);
}

void gr_avx2_values(gr_kernel_table *table)
{
    table->compute_values = compute_values;
    table->blend_values = blend_values;
    if (gr_has_f16c()) {
        table->compute_halves = compute_halves;
        table->store_values = store_values;
        table->blend_halves = blend_halves;
    }
}

#endif
