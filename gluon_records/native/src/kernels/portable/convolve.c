/* Weighted sums of levels, along a row and along a column. */
#include "portable.h"

static inline uint8_t weighted_sum(const uint8_t *first, size_t step, const int16_t *weights,
                                   size_t count)
{
    int sum = GR_HALF_WEIGHT;
    for (size_t t = 0; t < count; t++)
        sum += first[t * step] * weights[t];
    return gr_clipped(sum >> GR_WEIGHT_BITS);
}

static void convolve_across(const uint8_t *upper, const uint8_t *lower, gr_format format,
                            const gr_taps *taps, uint8_t *out)
{
    const size_t pixel_size = format, channels = gr_channels_of(format);
    for (size_t plane = 0; plane < 2 * channels; plane++) {
        const uint8_t *row = (plane < channels ? upper : lower) + plane % channels;
        for (size_t x = 0; x < taps->count; x++)
            *out++ = weighted_sum(row + (size_t)taps->firsts[x] * pixel_size, pixel_size,
                                  taps->weights + x * taps->each, taps->each);
    }
}

static void convolve_down(const uint8_t *first, size_t stride, const int16_t *weights, size_t rows,
                          size_t width, uint8_t *out)
{
    for (size_t x = 0; x < width; x++)
        out[x] = weighted_sum(first + x, stride, weights, rows);
}

void gr_portable_convolve(gr_kernel_table *table)
{
    table->convolve_across = convolve_across;
    table->convolve_down = convolve_down;
}
