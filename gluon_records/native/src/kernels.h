/* Copying rows between interleaved pixels and planes. */
#ifndef GR_KERNELS_H
#define GR_KERNELS_H

#include "pixels.h"
#include "vectors.h"

/* Copies `count` pixels into one plane for each channel, `pitch` apart. */
void gr_split_row(const uint8_t *row, size_t count, bool reversed, gr_format format, size_t pitch,
                  uint8_t *planes);
/* The opposite, from three planes to RGBX. */
void gr_join_row(const uint8_t *planes, size_t pitch, size_t count, uint8_t *row);

#endif
