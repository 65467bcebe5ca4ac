#include "blur.h"

#include <math.h>
#include <string.h>

#include "../kernels/kernels.h"

/* Returns the radius. Tail k sums the heights from distance k on, with half the middle's. */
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

/* Weight k is for the two rows at distance k. The middle one counts twice. */
typedef struct {
    float weights[GR_MAX_BLUR_RADIUS + 1];
    const float *before[GR_MAX_BLUR_RADIUS + 1], *after[GR_MAX_BLUR_RADIUS + 1];
    int radius;
} float_taps;

static gr_weighted_rows fill_float_taps(float_taps *k, double sigma, double radius)
{
    double tails[GR_MAX_BLUR_RADIUS + 2];
    k->radius = fill_tails(sigma, radius, tails);
    for (int i = 0; i <= k->radius; i++)
        k->weights[i] = (float)(tails[i] / tails[0] / 2 - tails[i + 1] / tails[0] / 2);
    return (gr_weighted_rows){k->before, k->after, k->weights, (size_t)k->radius + 1};
}

bool gr_blur_floats(const double values[3], const gr_floats *image, float *spare,
                    gr_scratch *scratch)
{
    const int64_t width = (int64_t)image->width, height = (int64_t)image->height;
    const size_t sizes[] = {sizeof(float_taps), sizeof(float_taps),
                            (image->width + 2 * GR_MAX_BLUR_RADIUS) * sizeof(float)};
    void *parts[3];
    if (!gr_reserve_parts(scratch, 3, sizes, parts))
        return false;
    float_taps *across = parts[0], *down = parts[1];
    const gr_weighted_rows columns = fill_float_taps(across, values[0], values[1]);
    const gr_weighted_rows rows = fill_float_taps(down, values[0], values[2]);
    float *sums = (float *)parts[2] + GR_MAX_BLUR_RADIUS;
    for (int i = 0; i <= across->radius; i++) {
        across->before[i] = sums - i;
        across->after[i] = sums + i;
    }
    for (int c = 0; c < image->channels; c++) {
        memcpy(spare, gr_float_row(image, c, 0), image->area * sizeof(float));
        for (int64_t y = 0; y < height; y++) {
            for (int i = 0; i <= down->radius; i++) {
                down->before[i] = spare + reflected(y - i, height) * image->width;
                down->after[i] = spare + reflected(y + i, height) * image->width;
            }
            gr_kernels->weigh_rows(rows, image->width, sums);
            for (int i = 1; i <= across->radius; i++) {
                sums[-i] = sums[reflected(-i, width)];
                sums[width - 1 + i] = sums[reflected(width - 1 + i, width)];
            }
            gr_kernels->weigh_rows(columns, image->width, gr_float_row(image, c, y));
        }
    }
    return true;
}
