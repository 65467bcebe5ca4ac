/* Colour changes as Gluon makes them, with the arithmetic of images/colour.py. */
#ifndef GR_LOOPS_COLOUR_H
#define GR_LOOPS_COLOUR_H

#include <math.h>

#include "../kernels.h"
#include "blend.h"
#include "channels.h"

GR_INLINE double mean_of(const uint8_t *levels, size_t count)
{
    return (double)gr_kernels->sum_levels(levels, count) / (double)count;
}

GR_INLINE int32_t hsv_gain(double factor)
{
    return (int32_t)(fmin(fmax(factor, 0), 127) * 65536);
}

GR_INLINE void change_hsv_of(const gr_planes *image, const double values[3])
{
    const gr_hsv_change change = {(int32_t)fmin(fmax(values[0], 0), GR_HUES - 1),
                                  hsv_gain(values[1]), hsv_gain(values[2])};
    const size_t area = image->area;
    uint8_t *levels = image->levels;
    if (image->channels == 3)
        gr_kernels->change_hsv(levels, levels + area, levels + 2 * area, area, change);
    else
        for (size_t i = 0; i < area; i++)
            levels[i] = gr_clipped(levels[i] * change.value_gain >> 16);
}

GR_INLINE void map_levels(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b,
                          size_t count, gr_colour_map map)
{
    for (size_t i = 0; i < count; i++) {
        const float red = r[i], green = g[i], blue = b[i];
        r[i] = gr_clipped((int)gr_mapped(map.rows[0], red, green, blue));
        g[i] = gr_clipped((int)gr_mapped(map.rows[1], red, green, blue));
        b[i] = gr_clipped((int)gr_mapped(map.rows[2], red, green, blue));
    }
}

GR_INLINE void gr_change_colour_loops(const gr_operation *op, const gr_planes *image)
{
    const size_t pixels = image->area, channels = (size_t)image->channels;
    uint8_t *r = image->levels, *g = r + (channels == 3 ? pixels : 0), *b = g + (g - r);
    const float value = (float)op->values[0];
    if (op->kind == GR_BRIGHTNESS)
        gr_scale_around(0, value, image);
    else if (op->kind == GR_CONTRAST) {
        double grey = mean_of(r, pixels);
        if (channels == 3)
            grey = grey * 0.299 + mean_of(g, pixels) * 0.587 + mean_of(b, pixels) * 0.114;
        gr_kernels->scale_levels(r, pixels * channels, value,
                                 (float)grey * (1.f - value) + GR_NUDGE);
    } else if (op->kind == GR_HSV)
        change_hsv_of(image, op->values);
    else if (channels != 3)
        return;
    else if (op->kind == GR_PERMUTE)
        gr_permute_planes(r, pixels, op->values);
    else if (op->kind == GR_COLOUR_MATRIX)
        map_levels(r, g, b, pixels, gr_colour_map_of(op->values, GR_NUDGE));
    else if (op->kind == GR_SATURATION)
        gr_kernels->saturate(r, g, b, pixels, value);
    else if (op->kind == GR_HUE)
        gr_kernels->turn_hue(r, g, b, pixels, value);
    else if (op->kind == GR_SHIFT)
        for (int c = 0; c < 3; c++)
            gr_kernels->scale_levels(r + c * pixels, pixels, 1.f, (float)op->values[c]);
}

#endif
