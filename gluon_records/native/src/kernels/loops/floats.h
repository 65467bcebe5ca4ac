/* Changes of each float32 pixel by itself, with the arithmetic of images/colour.py. */
#ifndef GR_LOOPS_FLOATS_H
#define GR_LOOPS_FLOATS_H

#include "../kernels.h"
#include "channels.h"

/* Independent sums, which do not wait for each other. */
#define GR_PARTIAL_SUMS 16

GR_INLINE double mean_of_floats(const float *values, size_t count)
{
    double parts[GR_PARTIAL_SUMS] = {0}, sum = 0;
    size_t i = 0;
    for (; i + GR_PARTIAL_SUMS <= count; i += GR_PARTIAL_SUMS)
        for (size_t k = 0; k < GR_PARTIAL_SUMS; k++)
            parts[k] += values[i + k];
    for (; i < count; i++)
        sum += values[i];
    for (size_t k = 0; k < GR_PARTIAL_SUMS; k++)
        sum += parts[k];
    return sum / (double)count;
}

GR_INLINE void scale_floats(float *values, size_t count, float factor, float offset)
{
    for (size_t i = 0; i < count; i++)
        values[i] = values[i] * factor + offset;
}

GR_INLINE void saturate_floats(float *restrict r, float *restrict g, float *restrict b,
                               size_t count, float factor)
{
    for (size_t i = 0; i < count; i++) {
        const float grey = r[i] * 0.299f + g[i] * 0.587f + b[i] * 0.114f;
        const float rest = grey * (1.f - factor) + 0.f; /* as NumPy, never a negative zero */
        r[i] = r[i] * factor + rest;
        g[i] = g[i] * factor + rest;
        b[i] = b[i] * factor + rest;
    }
}

GR_INLINE void turn_floats_grey(float *restrict r, float *restrict g, float *restrict b,
                                size_t count)
{
    for (size_t i = 0; i < count; i++)
        r[i] = g[i] = b[i] = (float)(r[i] * 0.299 + g[i] * 0.587 + b[i] * 0.114);
}

GR_INLINE void map_floats(float *restrict r, float *restrict g, float *restrict b, size_t count,
                          gr_colour_map map)
{
    for (size_t i = 0; i < count; i++) {
        const float red = r[i], green = g[i], blue = b[i];
        r[i] = gr_mapped(map.rows[0], red, green, blue);
        g[i] = gr_mapped(map.rows[1], red, green, blue);
        b[i] = gr_mapped(map.rows[2], red, green, blue);
    }
}

GR_INLINE void gr_change_float_colour_loops(const gr_operation *op, const gr_floats *image)
{
    const size_t pixels = image->area, channels = (size_t)image->channels;
    float *r = image->values, *g = r + (channels == 3 ? pixels : 0), *b = g + (g - r);
    const float value = (float)op->values[0];
    if (op->kind == GR_BRIGHTNESS)
        scale_floats(r, pixels * channels, value, -0.f); /* which changes no sum */
    else if (op->kind == GR_CONTRAST) {
        double grey = mean_of_floats(r, pixels);
        if (channels == 3)
            grey = grey * 0.299 + mean_of_floats(g, pixels) * 0.587 +
                   mean_of_floats(b, pixels) * 0.114;
        scale_floats(r, pixels * channels, value, (float)grey * (1.f - value) + 0.f);
    } else if (channels != 3)
        return;
    else if (op->kind == GR_SATURATION)
        saturate_floats(r, g, b, pixels, value);
    else if (op->kind == GR_HUE)
        gr_kernels->turn_float_hue(r, g, b, pixels, value);
    else if (op->kind == GR_PILLOW_SATURATION)
        turn_floats_grey(r, g, b, pixels);
    else if (op->kind == GR_PERMUTE)
        gr_permute_planes((uint8_t *)r, pixels * sizeof *r, op->values);
    else if (op->kind == GR_COLOUR_MATRIX)
        map_floats(r, g, b, pixels, gr_colour_map_of(op->values, 0.f));
    else if (op->kind == GR_SHIFT)
        for (size_t c = 0; c < 3; c++)
            scale_floats(r + c * pixels, pixels, 1.f, (float)op->values[c]);
}

GR_INLINE void gr_rescale_loop(float *values, size_t count, gr_rescaling rescaling)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (values[i] - rescaling.mean) / rescaling.deviation;
}

#endif
