/* The table of the innermost loops. choice.c chooses it once, for the processor.
 *
 * portable/ has every kernel. avx2/ and neon/ replace those that they do quicker, with the same
 * results, and hand short rows and the ends of rows back. loops/ holds plain C that both portable/
 * and avx2/ include, so that the compiler vectorises it for each. */
#ifndef GR_KERNELS_H
#define GR_KERNELS_H

#include "../platform/processor.h"
#include "operands.h"

typedef struct {
    /* Copies `count` pixels into one plane for each channel, `pitch` apart. */
    void (*split_row)(const uint8_t *row, size_t count, bool reversed, gr_format format,
                      size_t pitch, uint8_t *planes);
    /* The same for a row that is in planes already, `row_pitch` apart. */
    void (*copy_planes)(const uint8_t *row, size_t row_pitch, size_t channels, size_t count,
                        bool reversed, size_t pitch, uint8_t *planes);
    /* The opposite: from three planes to RGBX, and to RGB. */
    void (*join_row)(const uint8_t *planes, size_t pitch, size_t count, uint8_t *row);
    void (*interleave)(const uint8_t *planes, size_t pitch, size_t count, uint8_t *out);

    /* Each returns how many of the values it has computed. The others are to be looked up. */
    size_t (*compute_values)(const uint8_t *levels, size_t count, const gr_factors *factors,
                             bool past_cache, float *out);
    size_t (*compute_halves)(const uint8_t *levels, size_t count, const gr_factors *factors,
                             bool past_cache, uint16_t *out);
    /* Writes `count` pixels in the output's type. With 3 channels it interleaves their planes. */
    void (*store_values)(const float *planes, size_t pitch, size_t count, gr_value_format format,
                         void *out);
    /* `share` of `own`, and the rest of `other`. `out` may be `own`. */
    void (*blend_values)(const float *own, const float *other, size_t count, double share,
                         bool past_cache, float *out);
    /* The same of float16 values. */
    void (*blend_halves)(const uint16_t *own, const uint16_t *other, size_t count, double share,
                         bool rounds_products, uint16_t *out);

    /* Bilinear, rounded as OpenCV's 8-bit resize does. The first blends 1 or 3 planes, `pitch`
     * apart, and may read `columns->windows * GR_BLOCK` levels from any tap on. */
    void (*blend_columns)(const uint8_t *planes, size_t pitch, size_t channels,
                          const gr_columns *columns, int16_t *values);
    void (*blend_rows)(const int16_t *upper, const int16_t *lower, const int16_t weights[2],
                       size_t count, uint8_t *levels);

    /* Float32 weights, for two rows of the result at once. Each product and sum is rounded by
     * itself, in the order of the taps, as in images/resampling.py. The first may sum up to 3
     * columns too many. The second rounds to levels, in planes that are `area` apart. */
    void (*sum_down)(const gr_row_pair *pair, float *sums);
    void (*sum_across)(const float *sums, const gr_float_filter *across, size_t channels,
                       size_t area, uint8_t *const out[2]);

    /* Turns two rows into `taps->count` levels for each channel, the upper's first. */
    void (*convolve_across)(const uint8_t *upper, const uint8_t *lower, gr_format format,
                            const gr_taps *taps, uint8_t *out);
    /* Sums some rows. After an odd number of weights there is a 0. */
    void (*convolve_down)(const uint8_t *first, size_t stride, const int16_t *weights, size_t rows,
                          size_t width, uint8_t *out);

    /* `rows` points at the middle one. */
    void (*blur_down)(const uint8_t *const *rows, const gr_blur_weights *weights, size_t width,
                      int16_t *sums);
    void (*blur_across)(const int16_t *sums, const gr_blur_weights *weights, size_t width,
                        uint8_t *out);

    /* Each writes `count` RGBX pixels, and up to 7 more of no meaning. The second has two taps. */
    void (*interpolate)(gr_walk walk, int taps, size_t count, uint8_t *out);
    void (*interpolate_in_32nds)(gr_walk walk, int64_t rows, size_t count, uint8_t *out);
    /* The second half of `interpolate` with two taps, after `blend_columns` with weights that add
     * up to GR_PHASES. The lower row has a share of `phase`. */
    void (*blend_warped_rows)(const int16_t *upper, const int16_t *lower, int phase, size_t count,
                              uint8_t *levels);

    /* Each does the operations of one kind. `spare` has room for a plane. */
    void (*change_colour)(const gr_operation *op, const gr_planes *image);
    void (*enhance)(const gr_operation *op, const gr_planes *image, uint8_t *spare);
    void (*shift_hls)(const gr_operation *op, const gr_planes *image);
    /* Their parts. Python keeps the factors far inside an int's range. */
    void (*scale_levels)(uint8_t *levels, size_t count, float factor, float offset);
    void (*saturate)(uint8_t *r, uint8_t *g, uint8_t *b, size_t count, float factor);
    void (*turn_hue)(uint8_t *r, uint8_t *g, uint8_t *b, size_t count, float sixths);
    void (*turn_pillow_hue)(uint8_t *r, uint8_t *g, uint8_t *b, size_t count, int steps);
    void (*change_hsv)(uint8_t *r, uint8_t *g, uint8_t *b, size_t count, gr_hsv_change change);
    /* Scales each level's distance from `base`. */
    void (*blend_levels)(uint8_t *levels, const uint8_t *base, size_t count, float factor);
    /* The same in integers, which is quicker. loops/blend.h finds the factor. */
    void (*blend_fixed)(uint8_t *levels, const uint8_t *base, size_t count, gr_fixed_factor factor);
    /* Pillow's grey of three planes, `pitch` apart. */
    void (*to_grey)(const uint8_t *planes, size_t pitch, size_t count, uint8_t *grey);
    uint64_t (*sum_levels)(const uint8_t *levels, size_t count);

    /* On float32 images. The first does Gluon's colour changes, and GR_PILLOW_SATURATION of 0. */
    void (*change_float_colour)(const gr_operation *op, const gr_floats *image);
    void (*turn_float_hue)(float *r, float *g, float *b, size_t count, float sixths);
    void (*rescale)(float *values, size_t count, gr_rescaling rescaling);
    /* From three planes of levels, `pitch` apart, to RGBX floats. */
    void (*map_to_pixels)(const uint8_t *planes, size_t pitch, size_t count,
                          const gr_colour_map *map, float *out);

    /* Sums of floats, in the order of the taps. The second and the third make planes that are
     * `pitch` apart from interleaved pixels, after which they may read GR_FLOAT_SLACK values. */
    void (*weigh_rows)(gr_weighted_rows rows, size_t count, float *out);
    void (*weigh_columns)(const float *row, gr_format format, const gr_float_filter *filter,
                          size_t pitch, float *out);
    void (*interpolate_floats)(gr_float_walk walk, size_t count, size_t pitch, float *out);
    /* To such floats, and back from them times `factor`. Ties go to the even level. */
    void (*widen_levels)(const uint8_t *levels, size_t count, float *out);
    void (*round_to_levels)(const float *values, size_t count, float factor, uint8_t *out);
    /* The exact sum of up to GR_LANCZOS_TAPS rows. Values and weights are whole 2048ths. */
    void (*weigh_whole_rows)(gr_weighted_rows rows, size_t count, uint8_t *out);

    /* These need libjpeg's types, and so lie with the codec. */
    const struct gr_jpeg_kernels *jpeg;
    const struct gr_png_kernels *png; /* these lie with their codec too */
} gr_kernel_table;

extern const gr_kernel_table *gr_kernels; /* the table in use */
extern gr_kernel_table gr_portable;

/* Asks for memory that will be read soon. A cached image comes from main memory, row by row. */
GR_INLINE void gr_read_soon(const uint8_t *first, size_t size)
{
    for (size_t at = 0; at < size; at += 64)
#if defined(GR_X86_64)
        _mm_prefetch((const char *)first + at, _MM_HINT_T0);
#elif defined(__GNUC__)
        __builtin_prefetch(first + at);
#else
        (void)first;
#endif
}

/* Without SSE4.1, floor is a call of the C library. */
GR_INLINE int64_t gr_floor(double value)
{
    const int64_t whole = (int64_t)value;
    return whole - ((double)whole > value);
}

/* Halves go to the even side, as with lrintf, which is a call too. For values up to 2^22. */
GR_INLINE int32_t gr_rounded(float value)
{
    return (int32_t)(value + 12582912.f) - 12582912;
}

GR_INLINE int64_t gr_clamped(int64_t position, int64_t last)
{
    return position < 0 ? 0 : position > last ? last : position;
}

GR_INLINE uint8_t gr_clipped(int level)
{
    return (uint8_t)(level < 0 ? 0 : level > 255 ? 255 : level);
}

#endif
