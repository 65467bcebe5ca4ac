#include "colour.h"

#include <math.h>

#include "vectors.h"

/* Keeps a result that should be a whole level from falling just under it. */
#define GR_NUDGE 0.0009765625f

/* Truncates, as Gluon does. Python keeps the values far inside an int's range. */
GR_INLINE uint8_t level_of(float value)
{
    return gr_clipped((int)value);
}

#ifdef GR_X86_VECTORS
/* Each of these returns how many levels it has done. */
GR_AVX2 static size_t scale_avx2(uint8_t *levels, size_t count, float factor, float offset)
{
    size_t i = 0;
    for (__m256 values[4]; i + 32 <= count; i += 32) {
        gr_widen(levels + i, values);
        for (int k = 0; k < 4; k++)
            values[k] = gr_plus(gr_times(values[k], factor), offset);
        gr_save(levels + i, gr_narrowed(values));
    }
    return i;
}

GR_AVX2 static size_t saturate_avx2(uint8_t *planes[3], size_t count, float factor)
{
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
    return i;
}
#endif

GR_INLINE void scale(uint8_t *levels, size_t count, float factor, float offset)
{
    for (size_t i = GR_BY_AVX2(scale_avx2(levels, count, factor, offset)); i < count; i++)
        levels[i] = level_of(levels[i] * factor + offset);
}

GR_INLINE double mean_of(const uint8_t *levels, size_t count)
{
    uint64_t sum = 0;
    for (size_t start = 0; start < count; start += 1 << 16) {
        uint32_t part = 0;
        for (size_t i = start, end = count - start < 1 << 16 ? count : start + (1 << 16); i < end;
             i++)
            part += levels[i];
        sum += part;
    }
    return (double)sum / (double)count;
}

GR_INLINE void saturate(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b, size_t count,
                        float factor)
{
    size_t i = GR_BY_AVX2(saturate_avx2((uint8_t *[]){r, g, b}, count, factor));
    for (; i < count; i++) {
        const float grey = r[i] * 0.299f + g[i] * 0.587f + b[i] * 0.114f;
        const float rest = grey * (1.f - factor) + GR_NUDGE;
        r[i] = level_of(r[i] * factor + rest);
        g[i] = level_of(g[i] * factor + rest);
        b[i] = level_of(b[i] * factor + rest);
    }
}

/* `angle` is the hue's distance from the channel's own, in sixths of a turn from 0 to 18. */
GR_INLINE uint8_t hue_level(float angle, int low, int range)
{
    const int rise =
        (int)((fabsf(angle - (float)(6 * ((int)angle / 6)) - 3.f) - 1.f) * range + GR_NUDGE);
    return (uint8_t)(low + (rise < 0 ? 0 : rise > range ? range : rise));
}

GR_INLINE void turn_hue(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b, size_t count,
                        float sixths)
{
    for (size_t i = 0; i < count; i++) {
        const int red = r[i], green = g[i], blue = b[i];
        int high = red > green ? red : green, low = red < green ? red : green;
        high = blue > high ? blue : high;
        low = blue < low ? blue : low;
        const int range = high - low;
        const int position = high == red     ? green - blue + 6 * range
                             : high == green ? blue - red + 2 * range
                                             : red - green + 4 * range;
        const float angle = (float)position / (float)(range + !range) + sixths;
        r[i] = hue_level(angle, low, range);
        g[i] = hue_level(angle + 4.f, low, range);
        b[i] = hue_level(angle + 2.f, low, range);
    }
}

GR_INLINE void apply(const gr_operation *op, const gr_planes *image)
{
    const size_t pixels = image->area, channels = (size_t)image->channels;
    uint8_t *r = image->levels, *g = r + (channels == 3 ? pixels : 0), *b = g + (g - r);
    const float value = (float)op->values[0];
    if (op->kind == GR_BRIGHTNESS)
        scale(r, pixels * channels, value, 0.f);
    else if (op->kind == GR_CONTRAST) {
        double grey = mean_of(r, pixels);
        if (channels == 3)
            grey = grey * 0.299 + mean_of(g, pixels) * 0.587 + mean_of(b, pixels) * 0.114;
        scale(r, pixels * channels, value, (float)grey * (1.f - value) + GR_NUDGE);
    } else if (channels != 3)
        return;
    else if (op->kind == GR_SATURATION)
        saturate(r, g, b, pixels, value);
    else if (op->kind == GR_HUE)
        turn_hue(r, g, b, pixels, value);
    else if (op->kind == GR_SHIFT)
        for (int c = 0; c < 3; c++)
            scale(r + c * pixels, pixels, 1.f, (float)op->values[c]);
}

GR_COMPILED_TWICE(gr_change_colour, apply, (const gr_operation *op, const gr_planes *image),
                  (op, image))
