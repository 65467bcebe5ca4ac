/* The inverse DCT of full size, with AVX2. It gives exactly what libjpeg's "slow" one does.
 * It takes less than half the instructions, since the Huffman decoder lays each block out for it.
 */
#ifndef GR_IDCT_H
#define GR_IDCT_H

#include <stdint.h>

#include "library.h"

/* Where it wants the coefficient that libjpeg has at `place` in a block. */
uint8_t gr_idct_place(unsigned place);

/* Turns `count` blocks, `step` apart, into squares of samples `spacing` apart, the first at
 * `column` of the eight `rows`. It leaves the blocks as zeros. False where coefficients are far
 * beyond those of any image: libjpeg's arithmetic overflows on them, and this does not. */
bool gr_idct(JBLOCK *blocks, size_t count, size_t step, const JCOEF *quantisation,
             const JSAMPROW *rows, size_t column, size_t spacing);

#endif
