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

GR_AVX2 static void blend_fixed(uint8_t *levels, const uint8_t *base, size_t count,
                                gr_fixed_factor factor)
{
    const __m256i whole = gr_words(factor.whole), fraction = gr_words(factor.fraction);
    size_t i = 0;
    for (__m256i words[2]; i + 32 <= count; i += 32) {
        for (int k = 0; k < 2; k++) {
            const __m256i start = gr_as_words(gr_load(base + i), k);
            const __m256i distance = _mm256_sub_epi16(gr_as_words(gr_load(levels + i), k), start);
            const __m256i scaled = _mm256_add_epi16(_mm256_mullo_epi16(distance, whole),
                                                    _mm256_mulhi_epi16(distance, fraction));
            words[k] = _mm256_add_epi16(start, scaled);
        }
        gr_save(levels + i, _mm256_packus_epi16(words[0], words[1]));
    }
    if (i < count)
        gr_portable.blend_fixed(levels + i, base + i, count - i, factor);
}

GR_AVX2 GR_INLINE __m256i weighed_pairs(__m256i pairs, int even, int odd)
{
    return _mm256_maddubs_epi16(pairs, gr_words(odd * 256 + (even & 255)));
}

/* The portable kernel's sums. Green's high weight is split, so that no pair exceeds 128. */
GR_AVX2 static void to_grey(const uint8_t *planes, size_t pitch, size_t count, uint8_t *grey)
{
    size_t i = 0;
    for (__m256i words[2]; i + 32 <= count; i += 32) {
        const __m256i red = gr_load(planes + i), green = gr_load(planes + pitch + i);
        const __m256i blue = gr_load(planes + 2 * pitch + i);
        for (int k = 0; k < 2; k++) {
            const __m256i first = gr_byte_pairs(red, green, k);
            const __m256i second = gr_byte_pairs(blue, green, k);
            /* Red's 139 is 256 less 117, and that 256 has moved to the high bytes. */
            const __m256i low = _mm256_add_epi16(weighed_pairs(first, -117, 0),
                                                 weighed_pairs(second, 47, 70));
            const __m256i high = _mm256_add_epi16(weighed_pairs(first, 77, 51),
                                                  weighed_pairs(second, 29, 99));
            const __m256i rest = _mm256_add_epi16(_mm256_srai_epi16(low, 8), gr_words(128));
            words[k] = _mm256_srli_epi16(_mm256_add_epi16(high, rest), 8);
        }
        gr_save(grey + i, _mm256_packus_epi16(words[0], words[1]));
    }
    if (i < count)
        gr_portable.to_grey(planes + i, pitch, count - i, grey + i);
}

GR_AVX2 static uint64_t sum_levels(const uint8_t *levels, size_t count)
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i sums = zero;
    size_t i = 0;
    for (; i + 32 <= count; i += 32)
        sums = _mm256_add_epi64(sums, _mm256_sad_epu8(gr_load(levels + i), zero));
    uint64_t parts[4];
    gr_save(parts, sums);
    const uint64_t rest = gr_portable.sum_levels(levels + i, count - i);
    return parts[0] + parts[1] + parts[2] + parts[3] + rest;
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
    table->blend_fixed = blend_fixed;
    table->to_grey = to_grey;
    table->sum_levels = sum_levels;
    table->change_colour = change_colour;
    table->enhance = enhance;
    table->shift_hls = shift_hls;
}

#endif
