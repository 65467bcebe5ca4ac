#include "blur.h"

#include <math.h>
#include <string.h>

#include "vectors.h"

#define MAX_RADIUS 1024
#define FRACTION_BITS 6

/* Weight k, in 32768ths, is for both values at distance k. The middle one counts twice. */
typedef struct {
    int16_t weights[MAX_RADIUS + 1];
    int radius;
} kernel;

static void fill_kernel(kernel *k, double sigma, double radius)
{
    double tails[MAX_RADIUS + 2];
    k->radius = sigma > 0 && radius > 0 ? radius < MAX_RADIUS ? (int)radius : MAX_RADIUS : 0;
    tails[k->radius + 1] = 0;
    for (int i = k->radius; i > 0; i--)
        tails[i] = tails[i + 1] + exp(-0.5 * (i / sigma) * (i / sigma));
    tails[0] = tails[1] + 0.5;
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

static inline int weighed(int pair, int weight)
{
    return (pair * weight + (1 << 14)) >> 15;
}

#ifdef GR_X86_VECTORS
#define LOAD(at) _mm256_loadu_si256((const __m256i *)(at))

GR_AVX2 static size_t down_avx2(const uint8_t *const *rows, const kernel *k, size_t width,
                                int16_t *sums)
{
    const __m256i scale = _mm256_set1_epi8(1 << FRACTION_BITS);
    for (size_t next = 0; width >= 32 && next < width; next += 32) {
        const size_t x = next + 32 < width ? next : width - 32;
        __m256i low = {0}, high = {0};
        for (int i = 0; i <= k->radius; i++) {
            const __m256i a = LOAD(rows[-i] + x), b = LOAD(rows[i] + x);
            const __m256i weight = _mm256_set1_epi16(k->weights[i]);
#define WEIGHED(pairs) _mm256_mulhrs_epi16(_mm256_maddubs_epi16(pairs, scale), weight)
            low = _mm256_add_epi16(low, WEIGHED(_mm256_unpacklo_epi8(a, b)));
            high = _mm256_add_epi16(high, WEIGHED(_mm256_unpackhi_epi8(a, b)));
        }
        _mm256_storeu_si256((__m256i *)(sums + x), _mm256_permute2x128_si256(low, high, 0x20));
        _mm256_storeu_si256((__m256i *)(sums + x + 16), _mm256_permute2x128_si256(low, high, 0x31));
    }
    return width >= 32 ? width : 0;
}

GR_AVX2 static size_t across_avx2(const int16_t *sums, const kernel *k, size_t width, uint8_t *out)
{
    const __m256i half = _mm256_set1_epi16(1 << (FRACTION_BITS - 1));
    for (size_t next = 0; width >= 32 && next < width; next += 32) {
        const size_t x = next + 32 < width ? next : width - 32;
        __m256i totals[2] = {half, half};
        for (int i = 0; i <= k->radius; i++)
            for (int part = 0; part < 2; part++) {
                const int16_t *at = sums + x + 16 * part;
                const __m256i pairs = _mm256_adds_epi16(LOAD(at - i), LOAD(at + i));
                totals[part] = _mm256_add_epi16(
                    totals[part], _mm256_mulhrs_epi16(pairs, _mm256_set1_epi16(k->weights[i])));
            }
        const __m256i levels = _mm256_packus_epi16(_mm256_srai_epi16(totals[0], FRACTION_BITS),
                                                   _mm256_srai_epi16(totals[1], FRACTION_BITS));
        _mm256_storeu_si256((__m256i *)(out + x), _mm256_permute4x64_epi64(levels, 0xD8));
    }
    return width >= 32 ? width : 0;
}
#endif

/* `rows` points at the middle one. */
static void blur_down(const uint8_t *const *rows, const kernel *k, size_t width, int16_t *sums)
{
    if (GR_BY_AVX2(down_avx2(rows, k, width, sums)))
        return;
    memset(sums, 0, width * sizeof *sums);
    for (int i = 0; i <= k->radius; i++)
        for (size_t x = 0; x < width; x++)
            sums[x] += weighed((rows[-i][x] + rows[i][x]) << FRACTION_BITS, k->weights[i]);
}

static void blur_across(const int16_t *sums, const kernel *k, size_t width, uint8_t *out)
{
    for (size_t x = GR_BY_AVX2(across_avx2(sums, k, width, out)); x < width; x++) {
        int total = 1 << (FRACTION_BITS - 1);
        for (int i = 0; i <= k->radius; i++) {
            const int pair = (sums + x)[-i] + (sums + x)[i];
            total += weighed(pair < INT16_MAX ? pair : INT16_MAX, k->weights[i]);
        }
        out[x] = gr_clipped(total >> FRACTION_BITS);
    }
}

bool gr_blur(const double values[3], const gr_planes *image, gr_scratch *scratch)
{
    kernel across, down;
    fill_kernel(&across, values[0], values[1]);
    fill_kernel(&down, values[0], values[2]);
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
                blur_down(rows + down.radius + y, &down, image->width, next);
            for (int i = 1; y < height && i <= across.radius; i++) {
                next[-i] = next[reflected(-i, width)];
                next[width - 1 + i] = next[reflected(width - 1 + i, width)];
            }
            if (y > 0)
                blur_across(ready, &across, image->width, plane + (y - 1) * width);
        }
    }
    return true;
}
