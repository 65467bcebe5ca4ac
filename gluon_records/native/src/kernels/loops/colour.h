/* Colour changes as Gluon makes them, with the arithmetic of images/colour.py. */
#ifndef GR_LOOPS_COLOUR_H
#define GR_LOOPS_COLOUR_H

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
        gr_kernels->turn_hue(r, g, b, pixels, value);
    else if (op->kind == GR_SHIFT)
        for (int c = 0; c < 3; c++)
            gr_kernels->scale_levels(r + c * pixels, pixels, 1.f, (float)op->values[c]);
}

#endif
