/* The float32 values of a batch. */
#include "avx2.h"

#ifdef GR_X86_64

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

GR_AVX2 static void blend_values(const float *own, const float *other, size_t count, double share,
                                 bool past_cache, float *restrict out)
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

void gr_avx2_values(gr_kernel_table *table)
{
    table->compute_values = compute_values;
    table->blend_values = blend_values;
}

#endif
