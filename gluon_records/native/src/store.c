#include "store.h"

#include <string.h>

#include "vectors.h"

#define LOOK_UP(type)                                                                              \
    do {                                                                                           \
        const type *restrict values = table;                                                       \
        type *restrict target = out;                                                               \
        if (step == 1)                                                                             \
            for (size_t i = 0; i < count; i++)                                                     \
                target[i] = values[levels[i]];                                                     \
        else                                                                                       \
            for (size_t i = 0; i < count; i++)                                                     \
                target[i * step] = values[levels[i]];                                              \
    } while (0)

/* Writes table[level] to every `step`-th item of `out`. */
static void look_up(const uint8_t *restrict levels, size_t count, const void *table,
                    size_t item_size, size_t step, void *out)
{
    if (item_size == 4)
        LOOK_UP(uint32_t);
    else if (item_size == 1)
        LOOK_UP(uint8_t);
    else if (item_size == 2)
        LOOK_UP(uint16_t);
    else
        LOOK_UP(uint64_t);
}

#if defined(GR_X86_VECTORS)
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

/* Returns how many levels it has done. */
GR_AVX2 static size_t compute_vectors(const uint8_t *levels, size_t count, const gr_factors *shared,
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
#elif defined(GR_NEON)
GR_INLINE float32x4_t divided(float32x4_t value, const float reciprocal[2])
{
    return vfmaq_n_f32(vmulq_n_f32(value, reciprocal[1]), value, reciprocal[0]);
}

GR_INLINE float32x4_t computed(uint32x4_t levels, const gr_factors *f)
{
    const float32x4_t share = divided(vcvtq_f32_u32(levels), f->by_divisor);
    return divided(vsubq_f32(share, vdupq_n_f32(f->mean)), f->by_deviation);
}

static size_t compute_vectors(const uint8_t *levels, size_t count, const gr_factors *shared,
                              bool past_cache, float *out)
{
    const gr_factors factors = *shared;
    size_t i = 0;
    (void)past_cache;
    for (; i + 8 <= count; i += 8) {
        const uint16x8_t words = vmovl_u8(vld1_u8(levels + i));
        vst1q_f32(out + i, computed(vmovl_u16(vget_low_u16(words)), &factors));
        vst1q_f32(out + i + 4, computed(vmovl_high_u16(words), &factors));
    }
    return i;
}
#endif

static void invert(float divisor, float reciprocal[2])
{
    reciprocal[0] = 1 / divisor;
    reciprocal[1] = (float)(1 / (double)divisor - reciprocal[0]);
}

void gr_adopt_formulas(gr_output *output, const gr_formula *formulas)
{
    uint8_t levels[256];
    float values[256];
    for (int level = 0; level < 256; level++)
        levels[level] = (uint8_t)level;
    output->computed = output->table && output->item_size == sizeof(float) && output->channels <= 3;
    for (int c = 0; output->computed && c < output->channels; c++) {
        gr_factors *factors = output->factors + c;
        invert(formulas[c].divisor, factors->by_divisor);
        invert(formulas[c].deviation, factors->by_deviation);
        factors->mean = formulas[c].mean;
        output->computed = GR_BY_VECTORS(compute_vectors(levels, 256, factors, false, values)) &&
                           !memcmp(values, output->table + c * sizeof values, sizeof values);
    }
}

GR_INLINE void interleave(const uint8_t *restrict planes, size_t pitch, size_t count,
                          uint8_t *restrict out)
{
    for (size_t x = 0; x < count; x++)
        for (size_t c = 0; c < 3; c++)
            out[3 * x + c] = planes[c * pitch + x];
}

GR_COMPILED_TWICE(gr_interleave, interleave,
                  (const uint8_t *planes, size_t pitch, size_t count, uint8_t *out),
                  (planes, pitch, count, out))

void gr_store_rows(const uint8_t *levels, size_t pitch, size_t width, size_t height, size_t y,
                   size_t rows, const gr_output *output, uint8_t *out)
{
    const size_t channels = (size_t)output->channels, step = output->planar ? 1 : channels;
    const size_t count = rows * width;
    if (step == 3 && !output->table) {
        gr_interleave(levels, pitch, count, out + 3 * y * width);
        return;
    }
    for (size_t c = 0; c < channels; c++, levels += pitch) {
        const size_t first = output->planar ? (c * height + y) * width : y * width * channels + c;
        size_t done = 0;
        if (output->computed && step == 1)
            done = GR_BY_VECTORS(compute_vectors(levels, count, output->factors + c,
                                                 output->past_cache, (float *)out + first));
        if (done == count)
            continue;
        if (output->table)
            look_up(levels + done, count - done, output->table + c * 256 * output->item_size,
                    output->item_size, step, out + (first + done) * output->item_size);
        else
            memcpy(out + first, levels, count);
    }
}

void gr_finish_stores(void)
{
#ifdef GR_X86_VECTORS
    _mm_sfence();
#endif
}
