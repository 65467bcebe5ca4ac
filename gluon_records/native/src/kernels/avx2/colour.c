/* Changes of colour. */
#include "avx2.h"

#include "../loops/colour.h"
#include "../loops/enhance.h"
#include "../loops/hls.h"

#ifdef GR_X86_64

GR_AVX2 static void scale_levels(uint8_t *levels, size_t count, float factor, float offset)
{
    size_t i = 0;
    for (__m256 values[4]; i + 32 <= count; i += 32) {
        gr_widen(levels + i, values);
        for (int k = 0; k < 4; k++)
            values[k] = gr_plus(gr_times(values[k], factor), offset);
        gr_save(levels + i, gr_narrowed(values));
    }
    gr_portable.scale_levels(levels + i, count - i, factor, offset);
}

GR_AVX2 static void saturate(uint8_t *r, uint8_t *g, uint8_t *b, size_t count, float factor)
{
    uint8_t *const planes[3] = {r, g, b};
    size_t i = 0;
    for (__m256 v[3][4]; i + 32 <= count; i += 32) {
        for (int c = 0; c < 3; c++)
            gr_widen(planes[c] + i, v[c]);
        for (int k = 0; k < 4; k++) {
            const __m256 grey = _mm256_add_ps(
                _mm256_add_ps(gr_times(v[0][k], 0.299f), gr_times(v[1][k], 0.587f)),
                gr_times(v[2][k], 0.114f));
            const __m256 rest = gr_plus(gr_times(grey, 1.f - factor), GR_NUDGE);
            for (int c = 0; c < 3; c++)
                v[c][k] = _mm256_add_ps(gr_times(v[c][k], factor), rest);
        }
        for (int c = 0; c < 3; c++)
            gr_save(planes[c] + i, gr_narrowed(v[c]));
    }
    gr_portable.saturate(r + i, g + i, b + i, count - i, factor);
}

GR_AVX2 static void blend_levels(uint8_t *levels, const uint8_t *base, size_t count, float factor)
{
    size_t i = 0;
    for (__m256 values[4], bases[4]; i + 32 <= count; i += 32) {
        gr_widen(levels + i, values);
        gr_widen(base + i, bases);
        for (int k = 0; k < 4; k++)
            values[k] =
                _mm256_add_ps(bases[k], gr_times(_mm256_sub_ps(values[k], bases[k]), factor));
        gr_save(levels + i, gr_narrowed(values));
    }
    gr_portable.blend_levels(levels + i, base + i, count - i, factor);
}

GR_AVX2 static void change_colour(const gr_operation *op, const gr_planes *image)
{
    gr_change_colour_loops(op, image);
}

GR_AVX2 static void enhance(const gr_operation *op, const gr_planes *image, uint8_t *spare)
{
    gr_enhance_loops(op, image, spare);
}

GR_AVX2 static void shift_hls(const gr_operation *op, const gr_planes *image)
{
    gr_shift_hls_loops(op, image);
}

void gr_avx2_colour(gr_kernel_table *table)
{
    table->scale_levels = scale_levels;
    table->saturate = saturate;
    table->blend_levels = blend_levels;
    table->change_colour = change_colour;
    table->enhance = enhance;
    table->shift_hls = shift_hls;
}

#endif
