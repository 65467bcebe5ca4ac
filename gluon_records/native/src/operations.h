/* The filters and operations that the extension has, each with its number and its kind.
 * ../structs.py says what they mean, and checks at import that it agrees. */
#ifndef GR_OPERATIONS_H
#define GR_OPERATIONS_H

#include <stdint.h>

typedef enum {
    GR_FILTER_UNKNOWN = -1,
    GR_FILTER_NEAREST,
    GR_FILTER_BILINEAR,
    GR_FILTER_WEIGHTED,
    GR_FILTER_CONVOLUTION,
    GR_FILTER_AREA_OR_LANCZOS,
} gr_filter_kind;

#define GR_FILTERS(X)                                                                              \
    X(PILLOW_NEAREST, -5, NEAREST)                                                                 \
    X(PILLOW_BICUBIC, -4, CONVOLUTION)                                                             \
    X(PILLOW_BILINEAR, -3, CONVOLUTION)                                                            \
    X(CENTRED_NEAREST, -2, NEAREST)                                                                \
    X(ANTIALIASED, -1, WEIGHTED)                                                                   \
    X(NEAREST, 0, NEAREST)                                                                         \
    X(BILINEAR, 1, BILINEAR)                                                                       \
    X(CUBIC, 2, WEIGHTED)                                                                          \
    X(AREA, 3, AREA_OR_LANCZOS)                                                                    \
    X(LANCZOS, 4, AREA_OR_LANCZOS)

typedef enum {
    GR_OP_UNKNOWN = -1,
    GR_OP_NONE,
    GR_OP_GLUON_COLOUR,
    GR_OP_PILLOW_COLOUR,
    GR_OP_HLS,
    GR_OP_BLUR,
    GR_OP_WARP,
} gr_op_kind;

#define GR_OPERATIONS(X)                                                                           \
    X(KEEP, 0, NONE)                                                                               \
    X(BRIGHTNESS, 1, GLUON_COLOUR)                                                                 \
    X(CONTRAST, 2, GLUON_COLOUR)                                                                   \
    X(SATURATION, 3, GLUON_COLOUR)                                                                 \
    X(HUE, 4, GLUON_COLOUR)                                                                        \
    X(SHIFT, 5, GLUON_COLOUR)                                                                      \
    X(PERMUTE, 24, GLUON_COLOUR)                                                                   \
    X(HSV, 25, GLUON_COLOUR)                                                                       \
    X(COLOUR_MATRIX, 26, GLUON_COLOUR)                                                             \
    X(PILLOW_CONTRAST, 6, PILLOW_COLOUR)                                                           \
    X(PILLOW_SATURATION, 7, PILLOW_COLOUR)                                                         \
    X(PILLOW_HUE, 8, PILLOW_COLOUR)                                                                \
    X(AUTOCONTRAST, 9, PILLOW_COLOUR)                                                              \
    X(EQUALIZE, 10, PILLOW_COLOUR)                                                                 \
    X(POSTERIZE, 11, PILLOW_COLOUR)                                                                \
    X(SOLARIZE, 12, PILLOW_COLOUR)                                                                 \
    X(SOLARIZE_ADD, 13, PILLOW_COLOUR)                                                             \
    X(SHARPNESS, 14, PILLOW_COLOUR)                                                                \
    X(HLS_SHIFT, 15, HLS)                                                                          \
    X(BLUR, 16, BLUR)                                                                              \
    X(AFFINE_NEAREST, 17, WARP)                                                                    \
    X(AFFINE_BILINEAR, 18, WARP)                                                                   \
    X(AFFINE_BICUBIC, 19, WARP)                                                                    \
    X(WARP, 20, WARP)

#define GR_NUMBERED(name, number, kind) GR_##name = number,
enum { GR_FILTERS(GR_NUMBERED) GR_OPERATIONS(GR_NUMBERED) };

typedef struct {
    int64_t kind; /* its number */
    double values[9];
} gr_operation;

static inline gr_filter_kind gr_kind_of_filter(int64_t filter)
{
#define GR_FILTER_CASE(name, number, kind) case number: return GR_FILTER_##kind;
    switch (filter) {
        GR_FILTERS(GR_FILTER_CASE)
    }
    return GR_FILTER_UNKNOWN;
}

static inline gr_op_kind gr_kind_of_operation(const gr_operation *op)
{
#define GR_OP_CASE(name, number, kind) case number: return GR_OP_##kind;
    switch (op->kind) {
        GR_OPERATIONS(GR_OP_CASE)
    }
    return GR_OP_UNKNOWN;
}

#endif
