/* The inverse DCT of full size, with AVX2. It gives exactly what libjpeg's "slow" one does.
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

/* Turns `count` blocks, `step` apart, into squares of samples `spacing` apart, the first at
 * `samples`. It leaves the blocks as zeros. False where coefficients are far beyond those of any
 * image: libjpeg's arithmetic overflows on them, and this does not. */
bool gr_idct(JBLOCK *blocks, size_t count, size_t step, const JCOEF *quantisation,
             uint8_t *samples, size_t stride, size_t spacing);

#endif
