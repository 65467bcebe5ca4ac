/* Turning the hue as Pillow does, with the arithmetic of images/enhance.py. */
#include "portable.h"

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
static void turn_pillow_hue(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b,
                            size_t count, int steps)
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

void gr_portable_pillow_hue(gr_kernel_table *table)
{
    table->turn_pillow_hue = turn_pillow_hue;
}
