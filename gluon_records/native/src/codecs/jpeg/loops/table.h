/* Makes the table KERNELS from the loops in this folder. avx2.c and avx512.c include it, once they
 * have defined their vectors. */

VECTOR load(const void *at)
{
    return WHOLE(loadu)((const vector *)at);
}

TARGET GR_INLINE void save(void *at, vector values)
{
    WHOLE(storeu)((vector *)at, values);
}

/* Two 16-bit words, in turn. */
VECTOR word_pairs(int even, int odd)
{
    return V(set1_epi32)(odd * 65536 + (even & 0xFFFF));
}

#include "idct.h"
#include "steps.h"
#include "unstuff.h"
#include "ycbcr.h"

const struct gr_jpeg_kernels KERNELS = {
    .read_mcus = gr_huffman_read_bmi2,
    .has_vectors = true,
    .unstuff = unstuff,
    .store_steps = store_steps,
    .idct = idct,
    .idct_of_row = idct_of_row,
    .clear_blocks = clear_blocks,
    .convert_ycbcr = convert_ycbcr,
};
