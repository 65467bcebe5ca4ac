#include "warp.h"

#include <math.h>
#include <string.h>

#include "kernels.h"

/* Positions have 32 bits after the point, of which the first 10 choose the weights. */
#define ONE ((int64_t)1 << 32)
#define PHASES 1024
#define BORDER 2

/* In 16384ths. The last row is there so that any other can be loaded as 16 bytes. */
static int16_t linear[PHASES + 1][4], cubic[PHASES + 1][4], in_32nds[PHASES + 1][4];

void gr_prepare_warps(void)
{
    for (int64_t d = 0; d < PHASES; d++) {
        const int64_t rest = PHASES - d, half = 1 << 15;
        int16_t *w = cubic[d];
        w[0] = (int16_t)-((d * rest * rest + half) >> 16);
        w[2] = (int16_t)((d * (PHASES * PHASES + d * rest) + half) >> 16);
        w[3] = (int16_t)-((d * d * rest + half) >> 16);
        w[1] = (int16_t)(16384 - w[0] - w[2] - w[3]);
        linear[d][0] = (int16_t)(16 * rest);
        linear[d][1] = (int16_t)(16 * d);
        memcpy(in_32nds[d], linear[d & ~31], sizeof *linear);
    }
}

/* Some pixels of a row of the result. Their sources lie on a line, in an RGBX image. */
typedef struct {
    const uint8_t *origin;
    int64_t stride, x, y, step_x, step_y;
    int rounding;
    int16_t (*weights)[4];
} line;

GR_INLINE const uint8_t *pixel_of(const line *l)
{
    return l->origin + (l->y >> 32) * l->stride + (l->x >> 32) * 4;
}

GR_INLINE const int16_t *weights_of(const line *l, int64_t position)
{
    return l->weights[(uint32_t)position >> 22];
}

GR_INLINE void advance(line *l)
{
    l->x += l->step_x;
    l->y += l->step_y;
}

#ifdef GR_X86_VECTORS
/* Two pixels, one in each lane. */
GR_AVX2 GR_INLINE __m256i two_pixels(line *l, int taps)
{
    const line a = *l;
    advance(l);
    const __m256i across = gr_load_lanes(weights_of(l, a.x), weights_of(l, l->x));
    const __m256i down = gr_load_lanes(weights_of(l, a.y), weights_of(l, l->y));
    const __m256i left = _mm256_shuffle_epi32(across, 0),
                  right = _mm256_shuffle_epi32(across, 0x55);
    const uint8_t *first = pixel_of(&a), *second = pixel_of(l);
    advance(l);
    __m256i rows[4], total = _mm256_set1_epi32(l->rounding);
    for (int r = 0; r < taps; r++) {
        const __m256i pixels = gr_load_lanes(first + r * l->stride, second + r * l->stride);
        rows[r] = _mm256_madd_epi16(gr_pixel_pair(pixels, 4, 0), left);
        if (taps == 4)
            rows[r] =
                _mm256_add_epi32(rows[r], _mm256_madd_epi16(gr_pixel_pair(pixels, 4, 1), right));
    }
    for (int r = 0; r < taps; r += 2) {
        const __m256i pairs = _mm256_blend_epi16(_mm256_srli_epi32(rows[r], 8),
                                                 _mm256_slli_epi32(rows[r + 1], 8), 0xAA);
        const __m256i weights =
            r ? _mm256_shuffle_epi32(down, 0x55) : _mm256_shuffle_epi32(down, 0);
        total = _mm256_add_epi32(total, _mm256_madd_epi16(pairs, weights));
    }
    return _mm256_srai_epi32(total, 20);
}

GR_AVX2 static size_t sample_avx2(line *whole, int taps, size_t count, uint8_t *out)
{
    line l = *whole;
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const __m256i a = taps == 4 ? two_pixels(&l, 4) : two_pixels(&l, 2);
        const __m256i b = taps == 4 ? two_pixels(&l, 4) : two_pixels(&l, 2);
        const __m256i words = _mm256_packs_epi32(a, b), bytes = _mm256_packus_epi16(words, words);
        _mm_storeu_si128((__m128i *)(out + 4 * i),
                         _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes),
                                            _mm256_extracti128_si256(bytes, 1)));
    }
    *whole = l;
    return i;
}
#endif

static void interpolate(line l, int taps, size_t count, uint8_t *out)
{
    /* From the middle of a pixel to the first of the taps, and to the nearest phase. */
    const int64_t shift = ONE / PHASES / 2 - (taps - 1) * ONE / 2;
    l.x += shift;
    l.y += shift;
    for (size_t i = GR_BY_AVX2(sample_avx2(&l, taps, count, out)); i < count; i++, advance(&l))
        for (int c = 0; c < 3; c++) {
            int total = l.rounding;
            for (int r = 0; r < taps; r++) {
                int sum = 0;
                for (int t = 0; t < taps; t++)
                    sum += pixel_of(&l)[r * l.stride + 4 * t + c] * weights_of(&l, l.x)[t];
                total += (sum >> 8) * weights_of(&l, l.y)[r];
            }
            out[4 * i + c] = gr_clipped(total >> 20);
        }
}

static void take_nearest(line l, size_t count, uint8_t *out)
{
    for (size_t i = 0; i < count; i++, advance(&l))
        memcpy(out + 4 * i, pixel_of(&l), 4);
}

static void repeat(const uint8_t *pixel, int64_t count, uint8_t *out)
{
    uint32_t value;
    memcpy(&value, pixel, 4);
    for (int64_t i = 0; i < count; i++)
        memcpy(out + 4 * i, &value, 4);
}

/* With a border of `fill`, or if that is NULL of the nearest pixel. */
static void copy_with_border(const gr_planes *image, const uint8_t *fill, uint8_t *origin,
                             int64_t stride)
{
    const int64_t width = (int64_t)image->width, height = (int64_t)image->height;
    for (int64_t y = -BORDER; y < height + BORDER; y++) {
        const int64_t from = y < 0 ? 0 : y < height ? y : height - 1;
        uint8_t *row = origin + y * stride;
        if (fill && from != y)
            repeat(fill, width, row);
        else
            gr_join_row(image->levels + from * width, image->channels == 3 ? image->area : 0,
                        image->width, row);
        repeat(fill ? fill : row, BORDER, row - 4 * BORDER);
        repeat(fill ? fill : row + 4 * (width - 1), BORDER, row + 4 * width);
    }
}

/* For x and y: the source of the first pixel's middle, and the steps across and down. */
static bool to_fixed_point(const gr_operation *op, const gr_planes *image, int64_t map[2][3])
{
    const double *v = op->values, half[2] = {image->width / 2.0, image->height / 2.0};
    /* Pillow has 16 bits after the point for these, which decides between two pixels. */
    const double unit = op->kind == GR_AFFINE_NEAREST && (v[1] || v[2]) ? 65536 : (double)ONE;
    for (int axis = 0; axis < 2; axis++) {
        const double across = v[2 * axis], down = v[2 * axis + 1];
        const double terms[3] = {half[axis] + v[4 + axis] + across * (0.5 - half[0]) +
                                     down * (0.5 - half[1]),
                                 across, down};
        if (!(fabs(terms[0]) + 2 * (fabs(across) * half[0] + fabs(down) * half[1]) < 1 << 29))
            return false;
        for (int i = 0; i < 3; i++)
            map[axis][i] = (int64_t)floor(terms[i] * unit + 0.5) * (ONE / (int64_t)unit);
    }
    return true;
}

/* Narrows the range of i to where 0 <= start + i * step < limit. */
static void keep_inside(int64_t start, int64_t step, int64_t limit, int64_t range[2])
{
    if (step < 0)
        start = limit - 1 - start, step = -step;
    const int64_t edges[2] = {0, limit};
    for (int i = 0; i < 2; i++) {
        const int64_t gap = edges[i] - start;
        const int64_t reached = gap <= 0 ? 0 : step ? (gap + step - 1) / step : INT64_MAX;
        if (i ? reached < range[1] : reached > range[0])
            range[i] = reached;
    }
}

/* OpenCV 4 starts a row at the nearest 1024th, and takes each position to the nearest 32nd. */
static int64_t as_opencv_rounds(int64_t start)
{
    return ((start + ONE / PHASES / 2) & -(ONE / PHASES)) + ONE / 64;
}

bool gr_warp(const gr_operation *op, const gr_planes *image, gr_scratch *scratch)
{
    const int64_t width = (int64_t)image->width, height = (int64_t)image->height;
    const int64_t stride = 4 * (width + 2 * BORDER), size = stride * (height + 2 * BORDER);
    if (!gr_reserve(scratch, (size_t)(size + 7 * width + GR_SLACK)))
        return false;
    uint8_t *origin = scratch->data + BORDER * (stride + 4), *row = scratch->data + size;
    uint8_t fill[4] = {0}, *split = row + 4 * width;
    for (int c = 0; c < 3; c++)
        fill[c] = op->values[6 + c] > 0 ? (uint8_t)fmin(op->values[6 + c], 255) : 0;
    /* OpenCV fades into the fill, and rounds. Pillow has a sharp edge, and truncates. */
    const bool fades = op->kind == GR_WARP;
    const int64_t margin = fades ? ONE / 2 : 0;
    copy_with_border(image, fades ? fill : NULL, origin, stride);
    int64_t map[2][3] = {{0}};
    const bool in_range = to_fixed_point(op, image, map);

    for (int64_t y = 0; y < height; y++) {
        line l = {origin, stride, map[0][0] + y * map[0][2], map[1][0] + y * map[1][2],
                  map[0][1], map[1][1], fades << 19,
                  fades ? in_32nds : op->kind == GR_AFFINE_BICUBIC ? cubic : linear};
        if (fades) {
            l.x = as_opencv_rounds(l.x);
            l.y = as_opencv_rounds(l.y);
        }
        int64_t inside[2] = {0, in_range ? width : 0};
        keep_inside(l.x + margin, l.step_x, width * ONE + 2 * margin, inside);
        keep_inside(l.y + margin, l.step_y, height * ONE + 2 * margin, inside);
        const int64_t end = inside[1], start = inside[0] < end ? inside[0] : end;
        l.x += start * l.step_x;
        l.y += start * l.step_y;
        repeat(fill, start, row);
        if (op->kind == GR_AFFINE_NEAREST)
            take_nearest(l, (size_t)(end - start), row + 4 * start);
        else
            interpolate(l, op->kind == GR_AFFINE_BICUBIC ? 4 : 2, (size_t)(end - start),
                        row + 4 * start);
        repeat(fill, width - end, row + 4 * end);
        uint8_t *out = image->levels + y * width;
        if (image->channels == 3)
            gr_split_row(row, image->width, false, GR_RGBX, image->area, out);
        else {
            gr_split_row(row, image->width, false, GR_RGBX, image->width, split);
            memcpy(out, split, image->width);
        }
    }
    return true;
}
