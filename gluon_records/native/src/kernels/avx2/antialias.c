/* The weighted sums of antialiasing and of bicubic resampling. */
#include "avx2.h"

#ifdef GR_X86_64

/* Lets the compiler unroll the usual numbers of taps. */
#define WITH_TAPS(count, call)                                                                     \
    switch (count) {                                                                               \
    case 2: call(2); break;                                                                        \
    case 3: call(3); break;                                                                        \
    case 4: call(4); break;                                                                        \
    case 5: call(5); break;                                                                        \
    default: call(count);                                                                          \
    }

/* The four pixels from byte `at` on, in the rows of tap `t`, times their weights. A level under the
 * top byte of 2^23 is the float 2^23 + level. One FMA takes that off again and rounds the product
 * as a multiplication would, which saves a conversion. */
GR_AVX2 GR_INLINE void weigh_four(const gr_row_pair *p, ptrdiff_t at, ptrdiff_t t,
                                  const __m256i picks[4], __m256 products[4])
{
    at += t * p->step;
    const __m256i last_bytes = _mm256_setr_epi32(0, 0, 0, INT32_MIN, 0, 0, 0, INT32_MIN);
    const __m256i pixels = _mm256_blendv_epi8(gr_load_lanes(p->firsts[0] + at, p->firsts[1] + at),
                                              _mm256_set1_epi8(0x4B), last_bytes);
    const __m256 weights =
        _mm256_blend_ps(_mm256_set1_ps(p->weights[0][t]), _mm256_set1_ps(p->weights[1][t]), 0xF0);
    const __m256 excess = gr_times(weights, 0x1p23f);
    for (int k = 0; k < 4; k++)
        products[k] = _mm256_fmsub_ps(_mm256_castsi256_ps(_mm256_shuffle_epi8(pixels, picks[k])),
                                      weights, excess);
}

GR_AVX2 GR_INLINE void down_with(gr_row_pair p, ptrdiff_t taps, float *restrict sums)
{
    __m256i picks[4];
    for (int k = 0; k < 4; k++)
        picks[k] = _mm256_add_epi32(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3),
                                    _mm256_set1_epi32(k * (int)p.pixel_size + 0x0F808000));
    for (ptrdiff_t x = 0; x < p.width; x += 4) {
        __m256 totals[4], products[4];
        weigh_four(&p, x * p.pixel_size, 0, picks, totals);
        for (ptrdiff_t t = 1; t < taps; t++) {
            weigh_four(&p, x * p.pixel_size, t, picks, products);
            for (int k = 0; k < 4; k++)
                totals[k] = _mm256_add_ps(totals[k], products[k]);
        }
        for (int k = 0; k < 4; k++)
            _mm256_storeu_ps(sums + (x + k) * GR_COLUMN_SUMS, totals[k]);
    }
}

GR_AVX2 static void sum_down(const gr_row_pair *pair, float *restrict sums)
{
#define DOWN(taps) down_with(*pair, taps, sums)
    WITH_TAPS(pair->taps, DOWN)
}

/* Four results of each row, as RRRR GGGG BBBB in that row's lane. */
GR_AVX2 GR_INLINE __m256i four_across(const float *sums, const int32_t *firsts,
                                      const float *weights, ptrdiff_t taps, ptrdiff_t step)
{
    __m256 totals[4];
    for (ptrdiff_t k = 0; k < 4; k++, weights += taps) {
        const float *at = sums + (ptrdiff_t)firsts[k] * GR_COLUMN_SUMS;
        __m256 total = gr_times(_mm256_loadu_ps(at), weights[0]);
        for (ptrdiff_t t = 1; t < taps; t++)
            total = _mm256_add_ps(
                total, gr_times(_mm256_loadu_ps(at + t * step * GR_COLUMN_SUMS), weights[t]));
        totals[k] = gr_plus(total, 0.5f);
    }
    return gr_by_channel(gr_narrowed(totals));
}

GR_AVX2 GR_INLINE void across_with(const float *sums, gr_float_filter f, ptrdiff_t taps,
                                   size_t channels, size_t area, uint8_t *upper, uint8_t *lower)
{
    for (ptrdiff_t next = 0; next < f.count; next += 8) {
        const ptrdiff_t x = next + 8 < f.count ? next : f.count - 8;
        const float *weights = f.weights + x * taps;
        gr_save_eight(four_across(sums, f.firsts + x, weights, taps, f.step),
                      four_across(sums, f.firsts + x + 4, weights + 4 * taps, taps, f.step),
                      channels, area, upper + x, lower + x);
    }
}

GR_AVX2 static void sum_across(const float *sums, const gr_float_filter *f, size_t channels,
                               size_t area, uint8_t *const out[2])
{
    if (f->count < 8) {
        gr_portable.sum_across(sums, f, channels, area, out);
        return;
    }
#define ACROSS(taps) across_with(sums, *f, taps, channels, area, out[0], out[1])
    WITH_TAPS(f->taps, ACROSS)
}

void gr_avx2_antialias(gr_kernel_table *table)
{
    table->sum_down = sum_down;
    table->sum_across = sum_across;
}

#endif
