/* Permuting and mixing the three channels, of levels and of floats. */
#ifndef GR_LOOPS_CHANNELS_H
#define GR_LOOPS_CHANNELS_H

#include "../kernels.h"

GR_INLINE void swap_bytes(uint8_t *restrict one, uint8_t *restrict other, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const uint8_t kept = one[i];
        one[i] = other[i];
        other[i] = kept;
    }
}

/* The three planes have `size` bytes each. Plane c becomes what plane `sources[c]` was. */
GR_INLINE void gr_permute_planes(uint8_t *planes, size_t size, const double sources[3])
{
    int held[3] = {0, 1, 2};
    for (size_t place = 0; place < 2; place++)
        for (size_t other = place + 1; other < 3; other++)
            if (held[other] == sources[place]) {
                swap_bytes(planes + place * size, planes + other * size, size);
                held[other] = held[place];
                break;
            }
}

GR_INLINE gr_colour_map gr_colour_map_of(const double matrix[9], float offset)
{
    gr_colour_map map;
    for (int c = 0; c < 3; c++) {
        for (int from = 0; from < 3; from++)
            map.rows[c][from] = (float)matrix[3 * c + from];
        map.rows[c][3] = offset;
    }
    return map;
}

GR_INLINE float gr_mapped(const float row[4], float red, float green, float blue)
{
    return red * row[0] + green * row[1] + blue * row[2] + row[3];
}

#endif
