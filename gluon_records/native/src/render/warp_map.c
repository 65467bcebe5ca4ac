#include "warp_map.h"

#include <math.h>

bool gr_map_of(const gr_operation *op, const int64_t size[2], int64_t map[2][3])
{
    const double *v = op->values, half[2] = {(double)size[0] / 2, (double)size[1] / 2};
    /* Pillow has 16 bits after the point for these, which decides between two pixels. */
    const double unit = op->kind == GR_AFFINE_NEAREST && (v[1] || v[2]) ? 65536 : (double)GR_ONE;
    for (int axis = 0; axis < 2; axis++) {
        const double across = v[2 * axis], down = v[2 * axis + 1];
        const double terms[3] = {half[axis] + v[4 + axis] + across * (0.5 - half[0]) +
                                     down * (0.5 - half[1]),
                                 across, down};
        if (!(fabs(terms[0]) + 2 * (fabs(across) * half[0] + fabs(down) * half[1]) < 1 << 29))
            return false;
        for (int i = 0; i < 3; i++)
            map[axis][i] = (int64_t)floor(terms[i] * unit + 0.5) * (GR_ONE / (int64_t)unit);
    }
    return true;
}

uint8_t gr_warp_fill(const gr_operation *op, int channel)
{
    const double fill = op->values[6 + channel];
    return fill > 0 ? (uint8_t)fmin(fill, 255) : 0;
}

void gr_keep_inside(int64_t start, int64_t step, int64_t limit, int64_t range[2])
{
    const int64_t last = start + (range[1] - 1) * step;
    if (start >= 0 && start < limit && last >= 0 && last < limit)
        return;
    if (step < 0)
        start = limit - 1 - start, step = -step;
    const int64_t edges[2] = {0, limit};
    for (int i = 0; i < 2; i++) {
        const int64_t gap = edges[i] - start;
        const int64_t reached = gap <= 0 ? 0 : step ? (gap + step - 1) / step : INT64_MAX;
        if (i ? reached < range[1] : reached > range[0])
            range[i] = reached;
    }
}
