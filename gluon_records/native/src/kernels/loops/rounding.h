/* From float32 sums to levels, as OpenCV's area and Lanczos filters round them. */
#ifndef GR_LOOPS_ROUNDING_H
#define GR_LOOPS_ROUNDING_H

#include "../kernels.h"

GR_INLINE void gr_round_to_levels_loop(const float *restrict values, size_t count, float factor,
                                       uint8_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = gr_clipped(gr_rounded(values[i] * factor));
}

GR_INLINE void gr_weigh_whole_rows_loop(gr_weighted_rows r, size_t count, uint8_t *restrict out)
{
    const float *rows[GR_LANCZOS_TAPS];
    uint32_t weights[GR_LANCZOS_TAPS];
    for (size_t t = 0; t < GR_LANCZOS_TAPS; t++) {
        rows[t] = r.rows[t < r.taps ? t : 0];
        weights[t] = t < r.taps ? (uint32_t)(int32_t)r.weights[t] : 0;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t sum = GR_WEIGHT_ONE * GR_WEIGHT_ONE / 2; /* a part of it may not fit an int32_t */
        for (size_t t = 0; t < GR_LANCZOS_TAPS; t++)
            sum += (uint32_t)(int32_t)rows[t][i] * weights[t];
        out[i] = gr_clipped((int32_t)sum >> 22);
    }
}

#endif
