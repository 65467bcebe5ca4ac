#include "blur.h"

#include <math.h>
#include <string.h>

#include "../kernels/kernels.h"

/* Returns the radius. Tail k is the sum of the heights from distance k on, with half the middle's. */
static int fill_tails(double sigma, double radius, double tails[GR_MAX_BLUR_RADIUS + 2])
{
    const bool blurs = sigma > 0 && radius > 0;
    const int last = blurs ? (int)fmin(radius, GR_MAX_BLUR_RADIUS) : 0;
    tails[last + 1] = 0;
    for (int i = last; i > 0; i--)
        tails[i] = tails[i + 1] + exp(-0.5 * (i / sigma) * (i / sigma));
    tails[0] = tails[1] + 0.5;
    return last;
}

static void fill_weights(gr_blur_weights *k, double sigma, double radius)
{
    double tails[GR_MAX_BLUR_RADIUS + 2];
    k->radius = fill_tails(sigma, radius, tails);
    for (int i = 0; i <= k->radius; i++)
        k->weights[i] = (int16_t)((int)(tails[i] / tails[0] * 16384 + 0.5) -
                                  (int)(tails[i + 1] / tails[0] * 16384 + 0.5));
    while (!k->weights[k->radius])
        k->radius--;
}

/* Mirrors about the first and the last position. */
static size_t reflected(int64_t at, int64_t size)
{
    if (size == 1)
        return 0;
    while (at < 0 || at >= size)
        at = at < 0 ? -at : 2 * size - 2 - at;
    return (size_t)at;
}

bool gr_blur(const double values[3], const gr_planes *image, gr_scratch *scratch)
{
    gr_blur_weights across, down;
    fill_weights(&across, values[0], values[1]);
    fill_weights(&down, values[0], values[2]);
    const int64_t width = (int64_t)image->width, height = (int64_t)image->height;
    const size_t row_count = (size_t)(height + 2 * down.radius);
    const size_t sum_count = (size_t)(width + 2 * across.radius);
    if (!across.radius && !down.radius)
        return true;
    if (!gr_reserve(scratch, row_count * sizeof(uint8_t *) + 4 * sum_count + image->area))
        return false;
    const uint8_t **rows = (const uint8_t **)scratch->data;
    int16_t *sums = (int16_t *)(rows + row_count) + across.radius;
    uint8_t *copy = (uint8_t *)(rows + row_count) + 4 * sum_count;
    for (size_t i = 0; i < row_count; i++)
        rows[i] = copy + reflected((int64_t)i - down.radius, height) * image->width;
    for (int c = 0; c < image->channels; c++) {
        uint8_t *plane = image->levels + c * image->area;
        memcpy(copy, plane, image->area);
        /* Two rows take turns, so that each is read only after its stores have settled. */
        for (int64_t y = 0; y <= height; y++) {
            int16_t *next = sums + (y & 1) * sum_count, *ready = sums + (~y & 1) * sum_count;
            if (y < height)
                gr_kernels->blur_down(rows + down.radius + y, &down, image->width, next);
            for (int i = 1; y < height && i <= across.radius; i++) {
                next[-i] = next[reflected(-i, width)];
                next[width - 1 + i] = next[reflected(width - 1 + i, width)];
            }
            if (y > 0)
                gr_kernels->blur_across(ready, &across, image->width, plane + (y - 1) * width);
        }
    }
    return true;
}

/* Weight k is for both values at distance k. The middle one counts twice. */
typedef struct {
    float weights[GR_MAX_BLUR_RADIUS + 1];
    int radius;
} float_weights;

static void fill_float_weights(float_weights *k, double sigma, double radius)
{
    double tails[GR_MAX_BLUR_RADIUS + 2];
    k->radius = fill_tails(sigma, radius, tails);
    for (int i = 0; i <= k->radius; i++)
        k->weights[i] = (float)(tails[i] / tails[0] / 2 - tails[i + 1] / tails[0] / 2);
}

bool gr_blur_floats(const double values[3], const gr_floats *image, float *spare,
                    gr_scratch *scratch)
{
    float_weights across, down;
    fill_float_weights(&across, values[0], values[1]);
    fill_float_weights(&down, values[0], values[2]);
    const int64_t width = (int64_t)image->width, height = (int64_t)image->height;
    const size_t row_size = image->width * sizeof(float);
    if (!gr_reserve(scratch, row_size + 2 * (size_t)across.radius * sizeof(float)))
        return false;
    float *sums = (float *)scratch->data + across.radius;
    for (int c = 0; c < image->channels; c++) {
        memcpy(spare, gr_float_row(image, c, 0), image->area * sizeof(float));
        for (int64_t y = 0; y < height; y++) {
            memset(sums, 0, row_size);
            for (int i = 0; i <= down.radius; i++)
                gr_kernels->add_weighted(spare + reflected(y - i, height) * image->width,
                                         spare + reflected(y + i, height) * image->width,
                                         down.weights[i], image->width, sums);
            for (int i = 1; i <= across.radius; i++) {
                sums[-i] = sums[reflected(-i, width)];
                sums[width - 1 + i] = sums[reflected(width - 1 + i, width)];
            }
            float *out = memset(gr_float_row(image, c, y), 0, row_size);
            for (int i = 0; i <= across.radius; i++)
                gr_kernels->add_weighted(sums - i, sums + i, across.weights[i], image->width, out);
        }
    }
    return true;
}
