/* The two halves of bilinear resampling, on planes. They round as OpenCV's 8-bit resize does. */
#ifndef GR_BILINEAR_KERNELS_H
#define GR_BILINEAR_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#define GR_WEIGHT_ONE 2048
/* The columns are taken in blocks of this many, and a vector lane holds this many levels. */
#define GR_BLOCK 16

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

/* The bytes in which `gr_arrange_columns` makes `blocks` and `picks` from the taps. */
size_t gr_columns_size(const gr_columns *columns);
void gr_arrange_columns(gr_columns *columns, uint8_t *memory);

/* Blends 1 or 3 planes, `pitch` apart, into `columns->count` values each.
 * It may read `columns->windows * GR_BLOCK` levels from any tap on. */
void gr_blend_columns(const uint8_t *planes, size_t pitch, size_t channels,
                      const gr_columns *columns, int16_t *values);
void gr_blend_rows(const int16_t *upper, const int16_t *lower, const int16_t weights[2],
                   size_t count, uint8_t *levels);

#endif
