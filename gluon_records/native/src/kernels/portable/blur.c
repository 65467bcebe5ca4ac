/* The two halves of a Gaussian blur. */
#include "portable.h"

static inline int weighed(int pair, int weight)
{
    return (pair * weight + (1 << 14)) >> 15;
}

static void blur_down(const uint8_t *const *rows, const gr_blur_weights *k, size_t width,
                      int16_t *sums)
{
    memset(sums, 0, width * sizeof *sums);
    for (int i = 0; i <= k->radius; i++)
        for (size_t x = 0; x < width; x++)
            sums[x] += weighed((rows[-i][x] + rows[i][x]) << GR_BLUR_BITS, k->weights[i]);
}

static void blur_across(const int16_t *sums, const gr_blur_weights *k, size_t width, uint8_t *out)
{
    for (size_t x = 0; x < width; x++) {
        int total = 1 << (GR_BLUR_BITS - 1);
        for (int i = 0; i <= k->radius; i++) {
            const int pair = (sums + x)[-i] + (sums + x)[i];
            total += weighed(pair < INT16_MAX ? pair : INT16_MAX, k->weights[i]);
        }
        out[x] = gr_clipped(total >> GR_BLUR_BITS);
    }
}

void gr_portable_blur(gr_kernel_table *table)
{
    table->blur_down = blur_down;
    table->blur_across = blur_across;
}
