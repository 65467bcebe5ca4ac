/* Shifting colours in OpenCV's HLS, with the arithmetic of images/hls.py. */
#ifndef GR_LOOPS_HLS_H
#define GR_LOOPS_HLS_H

#include <math.h>
#include <stdlib.h>

#include "../kernels.h"

#define LEVEL (1.f / 255.f)

/* Halves go to the even side. Unlike lrintf, this is vectorised. */
GR_INLINE int rounded(float value)
{
    return (int)(value + 12582912.f) - 12582912;
}

GR_INLINE int within(int value, int least, int most)
{
    const int raised = value < least ? least : value;
    return raised > most ? most : raised;
}

GR_INLINE uint8_t channel(int hue, int lightness, float step)
{
    const int nearness = within(abs(hue - (hue >= 180 ? 180 : 0) - 90) - 45, -15, 15);
    return (uint8_t)rounded((float)lightness + step * (float)nearness);
}

/* Every choice is made between integers, which keeps the loop free of branches. */
GR_INLINE void shift_planes(uint8_t *restrict r, uint8_t *restrict g, uint8_t *restrict b,
                            size_t count, int by_hue, int by_lightness, int by_saturation)
{
    for (size_t i = 0; i < count; i++) {
        const int red = r[i], green = g[i], blue = b[i];
        int top = red > green ? red : green, bottom = red < green ? red : green;
        top = blue > top ? blue : top;
        bottom = blue < bottom ? blue : bottom;
        const int is_red = top == red, is_green = !is_red & (top == green);
        const int is_blue = 1 - is_red - is_green;
        const int ahead = is_red * green + is_green * blue + is_blue * red;
        const int behind = is_red * blue + is_green * red + is_blue * green;
        const float high = (float)top * LEVEL, low = (float)bottom * LEVEL;
        const float extent = high - low, total = high + low, grey = (float)(top == bottom);
        const float rise = (float)ahead * LEVEL - (float)behind * LEVEL, rest = 2.f - high - low;
        const float degrees =
            rise * (60.f / (extent + grey)) + (float)(120 * is_green + 240 * is_blue) +
            (float)(360 * (is_red & (ahead < behind)));
        const float share = extent / ((total < rest ? total : rest) + grey);

        const int hue = within(rounded(degrees * .5f) + by_hue, 0, 180);
        const int lightness = within(rounded(total * .5f * 255.f) + by_lightness, 0, 255);
        const int saturation = within(rounded(share * 255.f) + by_saturation, 0, 255);
        const int room = lightness < 255 - lightness ? lightness : 255 - lightness;
        const float step = (float)(room * saturation) * LEVEL * (1.f / 15.f);
        r[i] = channel(hue, lightness, step);
        g[i] = channel(hue + 120, lightness, step);
        b[i] = channel(hue + 60, lightness, step);
    }
}

GR_INLINE void gr_shift_hls_loops(const gr_operation *op, const gr_planes *image)
{
    int by[3];
    for (int i = 0; i < 3; i++)
        by[i] = (int)fmax(-255, fmin(op->values[i], 255));
    if (image->channels == 3)
        shift_planes(image->levels, image->levels + image->area, image->levels + 2 * image->area,
                     image->area, by[0], by[1], by[2]);
}

#endif
