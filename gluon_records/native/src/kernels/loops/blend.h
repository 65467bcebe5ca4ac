/* Scaling levels' distances from a base: in 16-bit integers, if they give what floats give. */
#ifndef GR_LOOPS_BLEND_H
#define GR_LOOPS_BLEND_H

#include "../kernels.h"

/* Finding a factor's integers costs as much as they save on so many levels. */
#define GR_FEW_LEVELS 8192
/* So many levels stay in the nearest cache between two kernels. */
#define GR_RUN 2048

GR_INLINE int16_t gr_times_fixed(int16_t distance, gr_fixed_factor factor)
{
    return (int16_t)(distance * factor.whole + (int16_t)(distance * factor.fraction >> 16));
}

/* A float is rounded once more as the base is added, and the more the higher that sum is. So if
 * a distance comes out the same at the lowest and the highest level, it does so at all. */
GR_INLINE bool gives_the_same(gr_fixed_factor fixed, float factor)
{
    int differing = 0;
    for (int distance = -255; distance <= 256; distance++) {
        const float step = (float)distance * factor;
        const int whole = gr_times_fixed((int16_t)distance, fixed);
        differing |= step < (float)whole;
        differing |= (float)(255 - whole) + step >= 256.f;
    }
    return !differing;
}

typedef struct {
    float factor;
    bool is_fixed; /* which it nearly always is, for more than a few levels */
    gr_fixed_factor fixed;
} gr_blending;

GR_INLINE gr_blending gr_blending_by(float factor, size_t level_count)
{
    gr_blending blending = {.factor = factor};
    if (level_count < GR_FEW_LEVELS || !(factor >= 0 && factor < 100))
        return blending;
    const int32_t below = (int32_t)(factor * 65536);
    for (int32_t tried = below; tried <= below + 1 && !blending.is_fixed; tried++) {
        const int32_t whole = (tried + 32768) >> 16;
        blending.fixed = (gr_fixed_factor){(int16_t)whole, (int16_t)(tried - whole * 65536)};
        blending.is_fixed = gives_the_same(blending.fixed, factor);
    }
    return blending;
}

GR_INLINE void gr_blend(uint8_t *levels, const uint8_t *base, size_t count, const gr_blending *how)
{
    if (how->is_fixed)
        gr_kernels->blend_fixed(levels, base, count, how->fixed);
    else
        gr_kernels->blend_levels(levels, base, count, how->factor);
}

GR_INLINE size_t gr_run_from(size_t first, size_t total)
{
    return total - first < GR_RUN ? total - first : GR_RUN;
}

/* Scales every level's distance from one `base`. */
GR_INLINE void gr_scale_around(uint8_t base, float factor, const gr_planes *image)
{
    const size_t total = image->area * (size_t)image->channels;
    const gr_blending blending = gr_blending_by(factor, total);
    uint8_t bases[GR_RUN];
    memset(bases, base, sizeof bases);
    for (size_t first = 0; first < total; first += GR_RUN)
        gr_blend(image->levels + first, bases, gr_run_from(first, total), &blending);
}

#endif
