#include "antialias_kernels.h"

#include "vectors.h"

/* Lets the compiler unroll the usual numbers of taps. */
#define WITH_TAPS(count, call)                                                                     \
    switch (count) {                                                                               \
    case 2: call(2); break;                                                                        \
    case 3: call(3); break;                                                                        \
    case 4: call(4); break;                                                                        \
    case 5: call(5); break;                                                                        \
    default: call(count);                                                                          \
    }

/* The source rows of two results, and their weights. */
typedef struct {
    const uint8_t *firsts[2];
    const float *weights[2];
    ptrdiff_t taps, step, width, pixel_size;
} row_pair;

#if defined(GR_X86_VECTORS)
/* The four pixels from byte `at` on, in the rows of tap `t`, times their weights. A level under the
 * top byte of 2^23 is the float 2^23 + level. One FMA takes that off again and rounds the product
 * as a multiplication would, which saves a conversion. */
GR_AVX2 GR_INLINE void weigh_four(const row_pair *p, ptrdiff_t at, ptrdiff_t t,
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

GR_AVX2 GR_INLINE void down_with(row_pair p, ptrdiff_t taps, float *restrict sums)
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

GR_AVX2 static bool down_vectors(const row_pair *pair, float *restrict sums)
{
#define DOWN(taps) down_with(*pair, taps, sums)
    WITH_TAPS(pair->taps, DOWN)
    return true;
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

GR_AVX2 static bool across_vectors(const float *sums, const gr_float_filter *f, size_t channels,
                                   size_t area, uint8_t *const out[2])
{
#define ACROSS(taps) across_with(sums, *f, taps, channels, area, out[0], out[1])
    WITH_TAPS(f->taps, ACROSS)
    return true;
}
#elif defined(GR_NEON)
static bool down_vectors(const row_pair *shared, float *restrict sums)
{
    const row_pair p = *shared;
    uint32_t picks[16];
    for (int i = 0; i < 16; i++)
        picks[i] = 0xFFFFFF00 | (uint32_t)(i / 4 * p.pixel_size + i % 4);
    for (int side = 0; side < 2; side++)
        for (ptrdiff_t x = 0; x < p.width; x += 4) {
            const float32x4_t zero = vdupq_n_f32(0);
            float32x4_t totals[4] = {zero, zero, zero, zero};
            for (ptrdiff_t t = 0; t < p.taps; t++) {
                const uint8x16_t pixels = vld1q_u8(p.firsts[side] + x * p.pixel_size + t * p.step);
                for (int k = 0; k < 4; k++) {
                    const uint8x16_t order = vreinterpretq_u8_u32(vld1q_u32(picks + 4 * k));
                    const uint32x4_t levels = vreinterpretq_u32_u8(vqtbl1q_u8(pixels, order));
                    totals[k] = vaddq_f32(totals[k],
                                          vmulq_n_f32(vcvtq_f32_u32(levels), p.weights[side][t]));
                }
            }
            for (int k = 0; k < 4; k++)
                vst1q_f32(sums + (x + k) * GR_COLUMN_SUMS + 4 * side, totals[k]);
        }
    return true;
}

GR_INLINE uint16x4_t one_across(const float *sums, const gr_float_filter *f, ptrdiff_t x)
{
    const float *at = sums + (ptrdiff_t)f->firsts[x] * GR_COLUMN_SUMS;
    float32x4_t total = vdupq_n_f32(0);
    for (ptrdiff_t t = 0; t < f->taps; t++)
        total = vaddq_f32(total, vmulq_n_f32(vld1q_f32(at + t * f->step * GR_COLUMN_SUMS),
                                             f->weights[x * f->taps + t]));
    return vmovn_u32(vcvtq_u32_f32(vaddq_f32(total, vdupq_n_f32(0.5f))));
}

static bool across_vectors(const float *sums, const gr_float_filter *shared, size_t channels,
                           size_t area, uint8_t *const out[2])
{
    const gr_float_filter f = *shared;
    for (int side = 0; side < 2; side++, sums += 4)
        for (ptrdiff_t next = 0; next < f.count; next += 8) {
            const ptrdiff_t x = next + 8 < f.count ? next : f.count - 8;
            uint8x8_t two[4];
            for (int k = 0; k < 4; k++)
                two[k] = vqmovn_u16(vcombine_u16(one_across(sums, &f, x + 2 * k),
                                                 one_across(sums, &f, x + 2 * k + 1)));
            gr_save_eight(two, channels, area, out[side] + x);
        }
    return true;
}
#endif

void gr_sum_down(const uint8_t *corner, size_t stride, gr_format format, ptrdiff_t width,
                 const gr_float_filter *down, const ptrdiff_t rows[2], float *restrict sums)
{
    row_pair p = {.taps = down->taps, .step = down->step * (ptrdiff_t)stride, .width = width,
                  .pixel_size = format};
    for (int side = 0; side < 2; side++) {
        p.firsts[side] = corner + (size_t)down->firsts[rows[side]] * stride;
        p.weights[side] = down->weights + rows[side] * down->taps;
    }
    while (p.taps > 2 && p.weights[0][p.taps - 1] == 0 && p.weights[1][p.taps - 1] == 0)
        p.taps--;
    if (GR_BY_VECTORS(down_vectors(&p, sums)))
        return;
    memset(sums, 0, (size_t)width * GR_COLUMN_SUMS * sizeof *sums);
    for (int side = 0; side < 2; side++, sums += 4)
        for (ptrdiff_t t = 0; t < p.taps; t++)
            for (ptrdiff_t x = 0; x < width; x++)
                for (ptrdiff_t c = 0; c < 4; c++)
                    sums[x * GR_COLUMN_SUMS + c] +=
                        p.firsts[side][t * p.step + x * p.pixel_size + c] * p.weights[side][t];
}

void gr_sum_across(const float *sums, const gr_float_filter *f, size_t channels, size_t area,
                   uint8_t *const out[2])
{
    if (f->count >= 8 && GR_BY_VECTORS(across_vectors(sums, f, channels, area, out)))
        return;
    for (ptrdiff_t x = 0; x < f->count; x++) {
        float totals[GR_COLUMN_SUMS] = {0};
        for (ptrdiff_t t = 0; t < f->taps; t++)
            for (int i = 0; i < GR_COLUMN_SUMS; i++)
                totals[i] += sums[(f->firsts[x] + t * f->step) * GR_COLUMN_SUMS + i] *
                             f->weights[x * f->taps + t];
        for (size_t side = 0; side < 2; side++)
            for (size_t c = 0; c < channels; c++)
                (out[side] + c * area)[x] = gr_clipped((int)(totals[4 * side + c] + 0.5f));
    }
}
