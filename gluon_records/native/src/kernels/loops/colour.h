/* Colour changes as Gluon makes them, with the arithmetic of images/colour.py. */
#ifndef GR_LOOPS_COLOUR_H
#define GR_LOOPS_COLOUR_H

#include <math.h>

#include "../kernels.h"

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

/* `angle` is the hue's distance from the channel's own, in sixths of a turn from 0 to 18. */
GR_INLINE uint8_t gluon_hue_level(float angle, int low, int range)
{
    const int rise =
        (int)((fabsf(angle - (float)(6 * ((int)angle / 6)) - 3.f) - 1.f) * range + GR_NUDGE);
    return (uint8_t)(low + (rise < 0 ? 0 : rise > range ? range : rise));
}

GR_INLINE void turn_gluon_hue(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b,
                              size_t count, float sixths)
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
        r[i] = gluon_hue_level(angle, low, range);
        g[i] = gluon_hue_level(angle + 4.f, low, range);
        b[i] = gluon_hue_level(angle + 2.f, low, range);
    }
}

GR_INLINE void gr_change_colour_loops(const gr_operation *op, const gr_planes *image)
{
    const size_t pixels = image->area, channels = (size_t)image->channels;
    uint8_t *r = image->levels, *g = r + (channels == 3 ? pixels : 0), *b = g + (g - r);
    const float value = (float)op->values[0];
    if (op->kind == GR_BRIGHTNESS)
        gr_kernels->scale_levels(r, pixels * channels, value, 0.f);
    else if (op->kind == GR_CONTRAST) {
        double grey = mean_of(r, pixels);
        if (channels == 3)
            grey = grey * 0.299 + mean_of(g, pixels) * 0.587 + mean_of(b, pixels) * 0.114;
        gr_kernels->scale_levels(r, pixels * channels, value,
                                 (float)grey * (1.f - value) + GR_NUDGE);
    } else if (channels != 3)
        return;
    else if (op->kind == GR_SATURATION)
        gr_kernels->saturate(r, g, b, pixels, value);
    else if (op->kind == GR_HUE)
        turn_gluon_hue(r, g, b, pixels, value);
    else if (op->kind == GR_SHIFT)
        for (int c = 0; c < 3; c++)
            gr_kernels->scale_levels(r + c * pixels, pixels, 1.f, (float)op->values[c]);
}

#endif
