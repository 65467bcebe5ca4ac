/* The kernels for any processor. */
#ifndef GR_PORTABLE_H
#define GR_PORTABLE_H

#include "../kernels.h"

/* Each puts the kernels of one file into a table. */
void gr_portable_antialias(gr_kernel_table *table);
void gr_portable_bilinear(gr_kernel_table *table);
void gr_portable_blur(gr_kernel_table *table);
void gr_portable_colour(gr_kernel_table *table);
void gr_portable_convolve(gr_kernel_table *table);
void gr_portable_float_sums(gr_kernel_table *table);
void gr_portable_floats(gr_kernel_table *table);
void gr_portable_hsv(gr_kernel_table *table);
void gr_portable_pillow_hue(gr_kernel_table *table);
void gr_portable_rows(gr_kernel_table *table);
void gr_portable_values(gr_kernel_table *table);
void gr_portable_warp(gr_kernel_table *table);

#endif
