/* What the kernels work on, besides pixels. */
#ifndef GR_OPERANDS_H
#define GR_OPERANDS_H

#include "../operations.h"
#include "../pixels.h"
#include "../platform/compiler.h"

/* ---- Storing ---- */

/* (level / divisor - mean) / deviation, with no division. Each reciprocal is the sum of two floats,
 * for twice the precision. */
typedef struct {
    float by_divisor[2], mean, by_deviation[2];
} gr_factors;

typedef struct {
    size_t channels; /* that are interleaved: 1 or 3 */
    bool is_half;    /* float16, not float32 */
    bool past_cache;
} gr_value_format;

/* ---- Bilinear resampling ---- */

#define GR_WEIGHT_ONE 2048
/* The columns are taken in blocks of this many, and a vector lane holds this many levels. */
#define GR_BLOCK 16
#define GR_HALF_BLOCK (GR_BLOCK / 2)

/* Two source positions, first <= second, and their weights. Padding has no weight. */
typedef struct {
    int32_t first, second;
    int16_t weights[2];
} gr_tap;

/* A block's taps as vectors. Each half of it picks its levels from windows of GR_BLOCK levels,
 * which follow each other from its start. A weight is 16 * coarse + fine, so that it fits bytes. */
typedef struct {
    int8_t coarse[2 * GR_BLOCK], fine[2 * GR_BLOCK];
    size_t starts[2];
} gr_block;

typedef struct {
    const gr_tap *taps;
    size_t count, windows; /* `count` is a multiple of GR_BLOCK; `windows` serve any half block */
    gr_block *blocks;
    uint8_t *picks; /* 2 * GR_BLOCK for each block and window: a place in it, or 128 for none */
} gr_columns;

/* ---- Resampling with float32 weights ---- */

/* A column's sums: R G B and a value of no meaning for the upper row, then for the lower. */
#define GR_COLUMN_SUMS 8

/* For each of `count` results: its first source position, and `taps` weights from there on. */
typedef struct {
    int32_t *firsts;
    float *weights;
    ptrdiff_t count, taps, step; /* backwards for a flipped source, so that sums round the same */
} gr_float_filter;

/* The source rows of two results, and their weights. */
typedef struct {
    const uint8_t *firsts[2];
    const float *weights[2];
    ptrdiff_t taps, step, width, pixel_size;
} gr_row_pair;

/* ---- Pillow's filters ---- */

#define GR_WEIGHT_BITS 14
#define GR_HALF_WEIGHT (1 << (GR_WEIGHT_BITS - 1))

/* `count` results, a multiple of 8. Each has an even number of weights, from a first pixel on. */
typedef struct {
    int32_t *firsts;
    int16_t *weights;
    size_t count, each;
} gr_taps;

/* ---- Colour ---- */

/* Keeps a result that should be a whole level from falling just under it. */
#define GR_NUDGE 0.0009765625f

/* whole + fraction / 65536. */
typedef struct {
    int16_t whole, fraction;
} gr_fixed_factor;

/* OpenCV's 8-bit hues, and a sixth of them. */
#define GR_HUES 180
#define GR_SIXTH 30
/* Turns saturation times value into what a channel falls with each step of hue, in 4096ths. */
#define GR_SLOPE_FACTOR 35090u

typedef struct {
    int32_t hue_steps;                   /* from 0 to 179 */
    int32_t saturation_gain, value_gain; /* in 65536ths, and under 128 */
} gr_hsv_change;

/* For each channel: its shares of red, green and blue, and then what it gains. */
typedef struct {
    float rows[3][4];
} gr_colour_map;

/* ---- Blurring ---- */

#define GR_MAX_BLUR_RADIUS 1024
#define GR_BLUR_BITS 6

/* Weight k, in 32768ths, is for both values at distance k. The middle one counts twice. */
typedef struct {
    int16_t weights[GR_MAX_BLUR_RADIUS + 1];
    int radius;
} gr_blur_weights;

/* ---- Warping ---- */

/* Positions have 32 bits after the point, of which the first 10 choose the weights. */
#define GR_ONE ((int64_t)1 << 32)
#define GR_PHASES 1024
/* The pixels on each side of an image that is sampled. */
#define GR_BORDER 2

/* A position on a line through an RGBX image, and the step to the next. */
typedef struct {
    const uint8_t *origin;
    int64_t stride, x, y, step_x, step_y;
    int rounding;
    int16_t (*weights)[4];
} gr_walk;

GR_INLINE const uint8_t *gr_walk_pixel(const gr_walk *l)
{
    return l->origin + (l->y >> 32) * l->stride + (l->x >> 32) * 4;
}

GR_INLINE const int16_t *gr_walk_weights(const gr_walk *l, int64_t position)
{
    return l->weights[(uint32_t)position >> 22];
}

GR_INLINE void gr_advance(gr_walk *l)
{
    l->x += l->step_x;
    l->y += l->step_y;
}

/* ---- Float32 images ---- */

/* 1 or 3 planes of values, back to back. */
typedef struct {
    float *values;
    size_t width, height, area;
    int channels;
} gr_floats;

GR_INLINE float *gr_float_row(const gr_floats *image, int channel, int64_t y)
{
    return image->values + (size_t)channel * image->area + (size_t)y * image->width;
}

/* (value - mean) / deviation. */
typedef struct {
    float mean, deviation;
} gr_rescaling;

#define GR_FLOAT_SLACK 3
#define GR_LANCZOS_TAPS 8

/* Each row, or its sum with its twin, is multiplied by its weight. `twins` may be NULL. */
typedef struct {
    const float *const *rows, *const *twins;
    const float *weights;
    size_t taps;
} gr_weighted_rows;

/* A line through interleaved pixels. Pixel i is at x + offsets_x[i], and likewise y. */
typedef struct {
    const float *origin;
    int64_t stride, rows, x, y;
    const int64_t *offsets_x, *offsets_y;
    size_t channels;
    uint32_t kept_bits; /* of a position's fraction. With none, a pixel is taken as it is */
} gr_float_walk;

GR_INLINE const float *gr_float_walk_pixel(const gr_float_walk *l, size_t i)
{
    const int64_t x = (l->x + l->offsets_x[i]) >> 32, y = (l->y + l->offsets_y[i]) >> 32;
    return l->origin + y * l->stride + x * (int64_t)l->channels;
}

#endif
