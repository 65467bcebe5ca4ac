/* Arranging the taps of bilinear resampling for the vector kernels. */
#ifndef GR_COLUMNS_H
#define GR_COLUMNS_H

#include "../kernels/operands.h"

/* The bytes in which `gr_arrange_columns` makes `blocks` and `picks` from the taps. */
size_t gr_columns_size(const gr_columns *columns);
void gr_arrange_columns(gr_columns *columns, uint8_t *memory);

#endif
