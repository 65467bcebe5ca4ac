/* The kernels for 64-bit Arm, and the pieces that they share. */
#ifndef GR_NEON_H
#define GR_NEON_H

#include "../kernels.h"

/* Each puts the kernels of one file into a table. */
void gr_neon_antialias(gr_kernel_table *table);
void gr_neon_bilinear(gr_kernel_table *table);
void gr_neon_convolve(gr_kernel_table *table);
void gr_neon_rows(gr_kernel_table *table);
void gr_neon_values(gr_kernel_table *table);

#ifdef GR_NEON
/* Saves four pairs of RGBX pixels as 8 levels in each plane. */
GR_INLINE void gr_save_eight(const uint8x8_t pairs[4], size_t channels, size_t pitch, uint8_t *red)
{
    const uint8x8x2_t left = vuzp_u8(pairs[0], pairs[1]), right = vuzp_u8(pairs[2], pairs[3]);
    vst1_u8(red, vuzp1_u8(left.val[0], right.val[0]));
    if (channels == 3) {
        vst1_u8(red + pitch, vuzp1_u8(left.val[1], right.val[1]));
        vst1_u8(red + 2 * pitch, vuzp2_u8(left.val[0], right.val[0]));
    }
}
#endif

#endif
