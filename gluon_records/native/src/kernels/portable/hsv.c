/* Changing colours in OpenCV's 8-bit HSV, with the arithmetic of images/hsv.py. */
#include "portable.h"

/* In 4096ths, as OpenCV has it. */
GR_INLINE int reciprocal(int numerator, int divisor)
{
    return gr_rounded((float)(numerator * 4096) / (float)(divisor + !divisor));
}

/* Without a branch, so that the loop is vectorised. */
GR_INLINE int chosen(bool condition, int then, int otherwise)
{
    return otherwise + ((then - otherwise) & -(int)condition);
}

GR_INLINE int gained(int level, int32_t gain)
{
    const int result = level * gain >> 16;
    return result < 255 ? result : 255;
}

/* `angle` counts from the hue at which the channel starts to fall, and is under two turns. */
GR_INLINE uint8_t channel_at(int angle, int value, int slope)
{
    angle -= angle >= GR_HUES ? GR_HUES : 0;
    int steps = angle < 4 * GR_SIXTH - angle ? angle : 4 * GR_SIXTH - angle;
    steps = steps < 0 ? 0 : steps > GR_SIXTH ? GR_SIXTH : steps;
    return (uint8_t)((value * 128 - (slope * steps >> 5)) >> 7);
}

static void change_hsv(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b, size_t count,
                       gr_hsv_change change)
{
    for (size_t i = 0; i < count; i++) {
        const int red = r[i], green = g[i], blue = b[i];
        int high = red > green ? red : green, low = red < green ? red : green;
        high = blue > high ? blue : high;
        low = blue < low ? blue : low;
        const int range = high - low;
        const int if_green = blue - red + 2 * range, if_blue = red - green + 4 * range;
        const int unless_red = chosen(high == green, if_green, if_blue);
        const int position = chosen(high == red, green - blue, unless_red);
        int hue = ((position * reciprocal(GR_SIXTH, range) + 2048) >> 12) + change.hue_steps;
        hue += GR_HUES * ((hue < 0) - (hue >= GR_HUES));
        const int saturation =
            gained((range * reciprocal(255, high) + 2048) >> 12, change.saturation_gain);
        const int value = gained(high, change.value_gain);
        const int slope = (int)((uint32_t)(saturation * value) * GR_SLOPE_FACTOR >> 16);
        r[i] = channel_at(hue + 5 * GR_SIXTH, value, slope);
        g[i] = channel_at(hue + 3 * GR_SIXTH, value, slope);
        b[i] = channel_at(hue + GR_SIXTH, value, slope);
    }
}

void gr_portable_hsv(gr_kernel_table *table)
{
    table->change_hsv = change_hsv;
}
