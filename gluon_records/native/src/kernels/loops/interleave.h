/* From three planes to RGB. */
#ifndef GR_LOOPS_INTERLEAVE_H
#define GR_LOOPS_INTERLEAVE_H

#include "../kernels.h"

GR_INLINE void gr_interleave_loop(const uint8_t *restrict planes, size_t pitch, size_t count,
                                  uint8_t *restrict out)
{
    for (size_t x = 0; x < count; x++)
        for (size_t c = 0; c < 3; c++)
            out[3 * x + c] = planes[c * pitch + x];
}

#endif
