/* Changes of colour. */
#include "portable.h"

#include <math.h>

#include "../loops/colour.h"
#include "../loops/enhance.h"
#include "../loops/hls.h"

/* Truncates, as Gluon does. Python keeps the values far inside an int's range. */
GR_INLINE uint8_t level_of(float value)
{
    return gr_clipped((int)value);
}

static void scale_levels(uint8_t *levels, size_t count, float factor, float offset)
{
    for (size_t i = 0; i < count; i++)
        levels[i] = level_of(levels[i] * factor + offset);
}

static void saturate(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b, size_t count,
                     float factor)
{
    for (size_t i = 0; i < count; i++) {
        const float grey = r[i] * 0.299f + g[i] * 0.587f + b[i] * 0.114f;
        const float rest = grey * (1.f - factor) + GR_NUDGE;
        r[i] = level_of(r[i] * factor + rest);
        g[i] = level_of(g[i] * factor + rest);
        b[i] = level_of(b[i] * factor + rest);
    }
}

/* `angle` is the hue's distance from the channel's own, in sixths of a turn from 0 to 18. */
GR_INLINE uint8_t gluon_hue_level(float angle, int low, int range)
{
    const int rise =
        (int)((fabsf(angle - (float)(6 * ((int)angle / 6)) - 3.f) - 1.f) * range + GR_NUDGE);
    return (uint8_t)(low + (rise < 0 ? 0 : rise > range ? range : rise));
}

static void turn_gluon_hue(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b,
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

static void blend_levels(uint8_t *levels, const uint8_t *base, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++)
        levels[i] = gr_clipped((int)(base[i] + (float)(levels[i] - base[i]) * factor));
}

static void blend_fixed(uint8_t *restrict levels, const uint8_t *restrict base, size_t count,
                        gr_fixed_factor factor)
{
    for (size_t i = 0; i < count; i++) {
        int16_t level = (int16_t)(base[i] + gr_times_fixed((int16_t)(levels[i] - base[i]), factor));
        level = level < 0 ? 0 : level;
        levels[i] = (uint8_t)(level > 255 ? 255 : level);
    }
}

/* 19595, 38470 and 7471 in 65536ths, with their bytes apart, so that all fits 16 bits. */
static void to_grey(const uint8_t *restrict planes, size_t pitch, size_t count,
                    uint8_t *restrict grey)
{
    for (size_t i = 0; i < count; i++) {
        const uint16_t red = planes[i], green = planes[pitch + i], blue = planes[2 * pitch + i];
        const uint16_t low = (uint16_t)(red * 139 + green * 70 + blue * 47);
        grey[i] = (uint16_t)(red * 76 + green * 150 + blue * 29 + 128 + (low >> 8)) >> 8;
    }
}

static uint64_t sum_levels(const uint8_t *levels, size_t count)
{
    uint64_t sum = 0;
    for (size_t first = 0; first < count; first += GR_RUN) {
        uint32_t part = 0;
        for (size_t i = 0, run = gr_run_from(first, count); i < run; i++)
            part += levels[first + i];
        sum += part;
    }
    return sum;
}

static void change_colour(const gr_operation *op, const gr_planes *image)
{
    gr_change_colour_loops(op, image);
}

static void enhance(const gr_operation *op, const gr_planes *image, uint8_t *spare)
{
    gr_enhance_loops(op, image, spare);
}

static void shift_hls(const gr_operation *op, const gr_planes *image)
{
    gr_shift_hls_loops(op, image);
}

void gr_portable_colour(gr_kernel_table *table)
{
    table->scale_levels = scale_levels;
    table->saturate = saturate;
    table->turn_hue = turn_gluon_hue;
    table->blend_levels = blend_levels;
    table->blend_fixed = blend_fixed;
    table->to_grey = to_grey;
    table->sum_levels = sum_levels;
    table->change_colour = change_colour;
    table->enhance = enhance;
    table->shift_hls = shift_hls;
}
