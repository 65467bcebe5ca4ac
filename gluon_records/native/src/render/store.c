#include "store.h"

#include <string.h>

#include "../kernels/kernels.h"

#define LOOK_UP(type)                                                                              \
    do {                                                                                           \
        const type *restrict values = table;                                                       \
        type *restrict target = out;                                                               \
        if (step == 1)                                                                             \
            for (size_t i = 0; i < count; i++)                                                     \
                target[i] = values[levels[i]];                                                     \
        else                                                                                       \
            for (size_t i = 0; i < count; i++)                                                     \
                target[i * step] = values[levels[i]];                                              \
    } while (0)

/* Writes table[level] to every `step`-th item of `out`. */
static void look_up(const uint8_t *restrict levels, size_t count, const void *table,
                    size_t item_size, size_t step, void *out)
{
    if (item_size == 4)
        LOOK_UP(uint32_t);
    else if (item_size == 1)
        LOOK_UP(uint8_t);
    else if (item_size == 2)
        LOOK_UP(uint16_t);
    else
        LOOK_UP(uint64_t);
}

static void invert(float divisor, float reciprocal[2])
{
    reciprocal[0] = 1 / divisor;
    reciprocal[1] = (float)(1 / (double)divisor - reciprocal[0]);
}

void gr_adopt_formulas(gr_output *output, const gr_formula *formulas)
{
    uint8_t levels[256];
    float values[256];
    for (int level = 0; level < 256; level++)
        levels[level] = (uint8_t)level;
    output->computed = output->table && output->item_size == sizeof(float) && output->channels <= 3;
    for (int c = 0; output->computed && c < output->channels; c++) {
        gr_factors *factors = output->factors + c;
        invert(formulas[c].divisor, factors->by_divisor);
        invert(formulas[c].deviation, factors->by_deviation);
        factors->mean = formulas[c].mean;
        output->computed = gr_kernels->compute_values(levels, 256, factors, false, values) &&
                           !memcmp(values, output->table + c * sizeof values, sizeof values);
    }
}

void gr_store_rows(const uint8_t *levels, size_t pitch, size_t width, size_t height, size_t y,
                   size_t rows, const gr_output *output, uint8_t *out)
{
    const size_t channels = (size_t)output->channels, step = output->planar ? 1 : channels;
    const size_t count = rows * width;
    if (step == 3 && !output->table) {
        gr_kernels->interleave(levels, pitch, count, out + 3 * y * width);
        return;
    }
    for (size_t c = 0; c < channels; c++, levels += pitch) {
        const size_t first = output->planar ? (c * height + y) * width : y * width * channels + c;
        size_t done = 0;
        if (output->computed && step == 1)
            done = gr_kernels->compute_values(levels, count, output->factors + c,
                                              output->past_cache, (float *)out + first);
        if (done == count)
            continue;
        if (output->table)
            look_up(levels + done, count - done, output->table + c * 256 * output->item_size,
                    output->item_size, step, out + (first + done) * output->item_size);
        else
            memcpy(out + first, levels, count);
    }
}

void gr_finish_stores(void)
{
#ifdef GR_X86_64
    _mm_sfence();
#endif
}
