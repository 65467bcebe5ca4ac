/* Changes of each float32 pixel by itself. */
#include "portable.h"

#include <math.h>

#include "../loops/floats.h"

static void change_float_colour(const gr_operation *op, const gr_floats *image)
{
    gr_change_float_colour_loops(op, image);
}

GR_INLINE float lesser(float one, float other)
{
    return one < other ? one : other;
}

GR_INLINE float greater(float one, float other)
{
    return one > other ? one : other;
}

/* `angle` is the hue's distance from the channel's own, in sixths of a turn from 0 to 18. */
GR_INLINE float hue_value(float angle, float low, float range)
{
    const float whole_turns = (angle >= 6.f ? 6.f : 0.f) + (angle >= 12.f ? 6.f : 0.f);
    const float rise = (fabsf(angle - whole_turns - 3.f) - 1.f) * range;
    return low + lesser(greater(rise, 0.f), range);
}

static void turn_float_hue(float *restrict r, float *restrict g, float *restrict b, size_t count,
                           float sixths)
{
    for (size_t i = 0; i < count; i++) {
        const float red = r[i], green = g[i], blue = b[i];
        const float high = greater(greater(red, green), blue);
        const float low = lesser(lesser(red, green), blue), range = high - low;
        const float position = high == red     ? green - blue + 6.f * range
                               : high == green ? blue - red + 2.f * range
                                               : red - green + 4.f * range;
        const float angle = position / (range == 0.f ? 1.f : range) + sixths;
        r[i] = hue_value(angle, low, range);
        g[i] = hue_value(angle + 4.f, low, range);
        b[i] = hue_value(angle + 2.f, low, range);
    }
}

static void rescale(float *values, size_t count, gr_rescaling rescaling)
{
    gr_rescale_loop(values, count, rescaling);
}

static void map_to_pixels(const uint8_t *restrict planes, size_t pitch, size_t count,
                          const gr_colour_map *shared, float *restrict out)
{
    const gr_colour_map map = *shared;
    for (size_t i = 0; i < count; i++) {
        const float red = planes[i], green = planes[pitch + i], blue = planes[2 * pitch + i];
        for (size_t c = 0; c < 3; c++)
            out[4 * i + c] = gr_mapped(map.rows[c], red, green, blue);
        out[4 * i + 3] = 0;
    }
}

void gr_portable_floats(gr_kernel_table *table)
{
    table->change_float_colour = change_float_colour;
    table->turn_float_hue = turn_float_hue;
    table->map_to_pixels = map_to_pixels;
    table->rescale = rescale;
}
