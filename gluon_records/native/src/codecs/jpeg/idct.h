/* The inverse DCT of full size, in vectors. It gives exactly what libjpeg's "slow" one does.
 * It takes less than half the instructions, since the Huffman decoder lays each block out for it.
 */
#ifndef GR_IDCT_H
#define GR_IDCT_H

#include <stdint.h>

#include "library.h"

/* A block is four vectors, each of eight pairs: the rows 0 and 4, 2 and 6, 7 and 5, and 3 and 1,
 * which are multiplied together. The columns come in the same order, so that they form those pairs
 * for the second pass. This gives the place of the coefficient that libjpeg has at `place`. */
static inline uint8_t gr_idct_place(unsigned place)
{
    static const uint8_t rank[DCTSIZE] = {0, 7, 2, 6, 1, 5, 3, 4};
    const unsigned row = rank[place / DCTSIZE], column = rank[place % DCTSIZE];
    return (uint8_t)(row / 2 * 16 + column * 2 + row % 2);
}

/* `count` blocks of one component, `step` apart, whose squares of samples lie `spacing` apart. */
typedef struct {
    JBLOCK *blocks;
    size_t count, step, spacing;
    const JCOEF *quantisation;
} gr_block_run;

/* Makes the run's samples, and leaves its blocks as zeros. False where coefficients are far beyond
 * those of any image: libjpeg's arithmetic overflows on them, and this does not. */
typedef bool gr_block_transform(const gr_block_run *run, uint8_t *samples, size_t stride);

/* The same for one row of each square, which goes to `samples`. It leaves the blocks as they are. */
typedef bool gr_row_transform(const gr_block_run *run, int row, uint8_t *samples);

#endif
