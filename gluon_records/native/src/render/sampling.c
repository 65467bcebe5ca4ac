#include "sampling.h"

#include "../kernels/kernels.h"
#include "plan.h"

/* In 16384ths. The last row is there so that any other can be loaded as 16 bytes. */
static int16_t linear[GR_PHASES + 1][4], cubic[GR_PHASES + 1][4], in_32nds[GR_PHASES + 1][4];

void gr_prepare_warps(void)
{
    for (int64_t d = 0; d < GR_PHASES; d++) {
        const int64_t rest = GR_PHASES - d, half = 1 << 15;
        int16_t *w = cubic[d];
        w[0] = (int16_t)-((d * rest * rest + half) >> 16);
        w[2] = (int16_t)((d * (GR_PHASES * GR_PHASES + d * rest) + half) >> 16);
        w[3] = (int16_t)-((d * d * rest + half) >> 16);
        w[1] = (int16_t)(16384 - w[0] - w[2] - w[3]);
        linear[d][0] = (int16_t)(16 * rest);
        linear[d][1] = (int16_t)(16 * d);
        memcpy(in_32nds[d], linear[d & ~31], sizeof *linear);
    }
}

const int16_t *gr_cubic_weights(int64_t position)
{
    return cubic[(uint32_t)position >> 22];
}

void gr_sample_line(gr_line line, int64_t kind, size_t count, uint8_t *out)
{
    /* OpenCV rounds, and Pillow truncates. */
    gr_walk l = {line.origin, line.stride, line.x, line.y, line.step_x, line.step_y,
              (kind == GR_WARP) << 19,
              kind == GR_WARP ? in_32nds : kind == GR_AFFINE_BICUBIC ? cubic : linear};
    if (kind == GR_AFFINE_NEAREST) {
        for (size_t i = 0; i < count; i++, gr_advance(&l))
            memcpy(out + 4 * i, gr_walk_pixel(&l), 4);
        return;
    }
    /* From the middle of a pixel to the first of the taps, and to the nearest phase. */
    const int taps = kind == GR_AFFINE_BICUBIC ? 4 : 2;
    const int64_t shift = GR_ONE / GR_PHASES / 2 - (taps - 1) * GR_ONE / 2;
    l.x += shift;
    l.y += shift;
    if (kind == GR_WARP)
        gr_kernels->interpolate_in_32nds(l, line.rows, count, out);
    else
        gr_kernels->interpolate(l, taps, count, out);
}
