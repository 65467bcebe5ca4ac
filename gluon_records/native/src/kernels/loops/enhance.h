/* Colour changes as Pillow makes them, with the arithmetic of images/enhance.py. */
#ifndef GR_LOOPS_ENHANCE_H
#define GR_LOOPS_ENHANCE_H

#include "../kernels.h"

GR_INLINE void to_grey(const gr_planes *image, uint8_t *restrict grey)
{
    const size_t area = image->area;
    const uint8_t *restrict r = image->levels;
    if (image->channels == 1)
        memcpy(grey, r, area);
    else /* 19595, 38470 and 7471 in 65536ths, with their bytes apart, so that all fits 16 bits */
        for (size_t i = 0; i < area; i++) {
            const uint16_t red = r[i], green = r[area + i], blue = r[2 * area + i];
            const uint16_t low = (uint16_t)(red * 139 + green * 70 + blue * 47);
            grey[i] = (uint16_t)(red * 76 + green * 150 + blue * 29 + 128 + (low >> 8)) >> 8;
        }
}

GR_INLINE uint8_t rounded_mean(const uint8_t *levels, size_t count)
{
    uint64_t sum = count / 2;
    for (size_t left = count, step; left; left -= step, levels += step) {
        uint32_t part = 0;
        step = left < 1 << 16 ? left : 1 << 16;
        for (size_t i = 0; i < step; i++)
            part += levels[i];
        sum += part;
    }
    return (uint8_t)(sum / count);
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

/* 255 times `share`, rounded down as if the product were exact. */
GR_INLINE int in_255ths(float share)
{
    const int level = (int)(share * 255.f);
    return level - (share * 256.f - (float)level < share);
}

/* `angle` is in 255ths of a sixth of a turn, from the hue at which the channel starts to fall. */
GR_INLINE uint8_t hue_level(int angle, float high, float range)
{
    angle -= angle >= 6 * 255 ? 6 * 255 : 0;
    int fall = angle < 4 * 255 - angle ? angle : 4 * 255 - angle;
    fall = fall < 0 ? 0 : fall > 255 ? 255 : fall;
    return (uint8_t)(int)(high - range * (float)fall);
}

/* Through Pillow's HSV of 8 bits, whose rounding shows: one step of hue is up to six levels. */
GR_INLINE void turn_hue(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b, size_t count,
                        int steps)
{
    for (size_t i = 0; i < count; i++) {
        const int red = r[i], green = g[i], blue = b[i];
        int high = red > green ? red : green, low = red < green ? red : green;
        high = blue > high ? blue : high;
        low = blue < low ? blue : low;
        const int range = high - low, middle = red + green + blue - high - low;
        const int sixth = high == red ? 0 : high == green ? 2 : 4;
        const int behind = high == red ? blue : high == green ? red : green;
        const int side = behind == low ? 1 : -1;
        const float share = (float)(high - middle) / (float)(range + !range);
        const float turn = ((float)(sixth + side) - (float)side * share) / 6.f;
        const int angle = 6 * ((in_255ths(turn + (float)(turn < 0)) + steps) & 255);
        const int saturation = in_255ths((float)range / (float)(high + !high));
        const float top = (float)high + 0.5f, span = (float)(high * saturation) * (1.f / 65025);
        r[i] = hue_level(angle + 5 * 255, top, span);
        g[i] = hue_level(angle + 3 * 255, top, span);
        b[i] = hue_level(angle + 255, top, span);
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
        /* fall through */
    case GR_PILLOW_CONTRAST:
    case GR_PILLOW_SATURATION:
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
    if (op->kind == GR_PILLOW_HUE && image->channels == 3)
        turn_hue(first, first + area, first + 2 * area, area, (int)op->values[0]);
    if (op->kind == GR_PILLOW_CONTRAST || op->kind == GR_PILLOW_SATURATION)
        to_grey(image, spare);
    if (op->kind == GR_PILLOW_CONTRAST)
        memset(spare, rounded_mean(spare, area), area);
    for (int c = 0; c < image->channels; c++)
        enhance_plane(op, first + c * area, image, spare);
}

#endif
