/* The two halves of bilinear resampling. */
#include "portable.h"

static void blend_columns(const uint8_t *planes, size_t pitch, size_t channels,
                          const gr_columns *columns, int16_t *restrict values)
{
    for (size_t c = 0; c < channels; c++, planes += pitch)
        for (const gr_tap *t = columns->taps; t < columns->taps + columns->count; t++)
            *values++ = (int16_t)((planes[t->first] * t->weights[0] +
                                   planes[t->second] * t->weights[1]) >> 4);
}

static void blend_rows(const int16_t *upper, const int16_t *lower, const int16_t weights[2],
                       size_t count, uint8_t *restrict levels)
{
    const int16_t above = weights[0], below = weights[1];
    for (size_t i = 0; i < count; i++) {
        int16_t sum = (int16_t)((int16_t)(upper[i] * above >> 16) +
                                (int16_t)(lower[i] * below >> 16) + 2);
        levels[i] = (uint8_t)(sum >> 2);
    }
}

void gr_portable_bilinear(gr_kernel_table *table)
{
    table->blend_columns = blend_columns;
    table->blend_rows = blend_rows;
}
