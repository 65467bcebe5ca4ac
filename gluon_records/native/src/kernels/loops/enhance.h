/* Colour changes as Pillow makes them, with the arithmetic of images/enhance.py. */
#ifndef GR_LOOPS_ENHANCE_H
#define GR_LOOPS_ENHANCE_H

#include "../kernels.h"
#include "blend.h"

/* The greys of a run of pixels, which begins at number `first`. */
GR_INLINE const uint8_t *greys_of(const gr_planes *image, size_t first, size_t count,
                                  uint8_t *spare)
{
    if (image->channels == 1)
        return image->levels + first;
    gr_kernels->to_grey(image->levels + first, image->area, count, spare);
    return spare;
}

GR_INLINE uint8_t mean_grey(const gr_planes *image, uint8_t *spare)
{
    uint64_t sum = image->area / 2;
    for (size_t first = 0; first < image->area; first += GR_RUN) {
        const size_t count = gr_run_from(first, image->area);
        sum += gr_kernels->sum_levels(greys_of(image, first, count, spare), count);
    }
    return (uint8_t)(sum / image->area);
}

GR_INLINE void change_saturation(const gr_planes *image, float factor, uint8_t *spare)
{
    const gr_blending blending = gr_blending_by(factor, 3 * image->area);
    for (size_t first = 0; first < image->area; first += GR_RUN) {
        const size_t count = gr_run_from(first, image->area);
        const uint8_t *greys = greys_of(image, first, count, spare);
        for (size_t c = 0; c < 3; c++)
            gr_blend(image->levels + c * image->area + first, greys, count, &blending);
    }
}

/* A mean of 3 x 3 levels, in which the middle one counts five times. The border stays. */
GR_INLINE void smooth(const uint8_t *restrict plane, size_t width, size_t height,
                      uint8_t *restrict out)
{
    memcpy(out, plane, width * height);
    for (size_t y = 1; y + 1 < height; y++) {
        const uint8_t *row = plane + y * width, *above = row - width, *below = row + width;
        for (size_t x = 1; x + 1 < width; x++) {
            const uint16_t sum = (uint16_t)(above[x - 1] + above[x] + above[x + 1] + row[x - 1] +
                                            5 * row[x] + row[x + 1] + below[x - 1] + below[x] +
                                            below[x + 1] + 6);
            out[y * width + x] = (uint8_t)(sum / 13);
        }
    }
}

static void look_up(uint8_t *levels, size_t count, const uint8_t *table)
{
    size_t i = 0;
    for (uint64_t before; i + 8 <= count; i += 8) {
        uint64_t after = 0;
        memcpy(&before, levels + i, 8);
        for (int shift = 0; shift < 64; shift += 8)
            after |= (uint64_t)table[before >> shift & 255] << shift;
        memcpy(levels + i, &after, 8);
    }
    for (; i < count; i++)
        levels[i] = table[levels[i]];
}

GR_INLINE void stretch(uint8_t *plane, size_t count)
{
    uint8_t low = 255, high = 0, table[256];
    for (size_t i = 0; i < count; i++) {
        low = plane[i] < low ? plane[i] : low;
        high = plane[i] > high ? plane[i] : high;
    }
    if (high == low || high - low == 255)
        return;
    const double scale = 255.0 / (high - low);
    for (int level = 0; level < 256; level++)
        table[level] = gr_clipped((int)(level * scale - low * scale));
    look_up(plane, count, table);
}

static void equalize(uint8_t *plane, size_t count)
{
    /* Neighbours are often equal, and would wait for each other's count in one histogram. */
    size_t counts[4][256] = {{0}}, i = 0, highest = 0;
    for (; i + 4 <= count; i += 4)
        for (int k = 0; k < 4; k++)
            counts[k][plane[i + k]]++;
    for (; i < count; i++)
        counts[0][plane[i]]++;
    for (int level = 0; level < 256; level++)
        if ((counts[0][level] += counts[1][level] + counts[2][level] + counts[3][level]))
            highest = counts[0][level];
    const size_t step = (count - highest) / 255;
    if (!step)
        return;
    uint8_t table[256];
    for (size_t level = 0, below = step / 2; level < 256; below += counts[0][level++])
        table[level] = (uint8_t)(below / step < 255 ? below / step : 255);
    look_up(plane, count, table);
}

GR_INLINE void enhance_plane(const gr_operation *op, uint8_t *restrict plane,
                             const gr_planes *image, uint8_t *spare)
{
    const size_t count = image->area;
    const double value = op->values[0];
    const uint8_t level = value > 0 ? value < 255 ? (uint8_t)value : 255 : 0;
    switch (op->kind) {
    case GR_SHARPNESS:
        smooth(plane, image->width, image->height, spare);
        gr_kernels->blend_levels(plane, spare, count, (float)value);
        break;
    case GR_AUTOCONTRAST:
        stretch(plane, count);
        break;
    case GR_EQUALIZE:
        equalize(plane, count);
        break;
    case GR_POSTERIZE:
        for (size_t i = 0; i < count; i++)
            plane[i] &= level;
        break;
    case GR_SOLARIZE:
        for (size_t i = 0, end = value > 255 ? 0 : count; i < end; i++)
            plane[i] = plane[i] < level ? plane[i] : 255 - plane[i];
        break;
    case GR_SOLARIZE_ADD:
        for (size_t i = 0; i < count; i++)
            plane[i] += plane[i] < 128 ? level : 0;
    }
}

GR_INLINE void gr_enhance_loops(const gr_operation *op, const gr_planes *image, uint8_t *spare)
{
    uint8_t *first = image->levels;
    const size_t area = image->area;
    const float value = (float)op->values[0];
    if (op->kind == GR_PILLOW_CONTRAST)
        gr_scale_around(mean_grey(image, spare), value, image);
    else if (op->kind == GR_PILLOW_SATURATION && image->channels == 3)
        change_saturation(image, value, spare);
    else if (op->kind == GR_PILLOW_HUE && image->channels == 3)
        gr_kernels->turn_pillow_hue(first, first + area, first + 2 * area, area, (int)value);
    else
        for (int c = 0; c < image->channels; c++)
            enhance_plane(op, first + c * area, image, spare);
}

#endif
