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

static bool is_interleaved(const gr_output *output)
{
    return !output->planar && output->channels > 1;
}

/* Into `count` pixels that follow each other in the output. */
static void store_value_run(const float *values, size_t pitch, size_t area, size_t first,
                            size_t count, const gr_output *output, uint8_t *out)
{
    const size_t step = is_interleaved(output) ? 3 : 1, planes = (size_t)output->channels / step;
    const gr_value_format format = {step, output->item_size == 2, output->past_cache};
    for (size_t plane = 0; plane < planes; plane++)
        gr_kernels->store_values(values + plane * pitch, pitch, count, format,
                                 out + (plane * area + first) * step * output->item_size);
}

void gr_store_values(const float *values, size_t pitch, size_t area, size_t first, size_t count,
                     const gr_output *output, uint8_t *out)
{
    const gr_frame frame = output->frame;
    if (!frame.row_pitch) {
        store_value_run(values, pitch, area, first, count, output, out);
        return;
    }
    for (size_t done = 0, run; done < count; done += run) {
        const size_t x = (first + done) % frame.width, y = (first + done) / frame.width;
        run = count - done < frame.width - x ? count - done : frame.width - x;
        store_value_run(values + done, pitch, frame.plane_pitch, y * frame.row_pitch + x, run,
                        output, out);
    }
}

/* These two compute and store as many of `count` pixels as the kernels take, and return that
 * number. `out` is where the first one goes. */
static size_t compute_planes(const uint8_t *levels, size_t pitch, size_t area, size_t count,
                             const gr_output *output, void *out)
{
    size_t done = 0;
    for (size_t c = 0; c < (size_t)output->channels; c++, levels += pitch)
        if (output->item_size == sizeof(float))
            done = gr_kernels->compute_values(levels, count, output->factors + c,
                                              output->past_cache, (float *)out + c * area);
        else
            done = gr_kernels->compute_halves(levels, count, output->factors + c,
                                              output->past_cache, (uint16_t *)out + c * area);
    return done;
}

static size_t compute_interleaved(const uint8_t *levels, size_t pitch, size_t count,
                                  const gr_output *output, uint8_t *out)
{
    size_t done = 0;
    if (gr_kernels->store_values == gr_portable.store_values) /* which is slower than the table */
        return 0;
    float values[3 * GR_STRETCH];
    for (size_t taken = GR_STRETCH; done < count && taken == GR_STRETCH; done += taken) {
        const size_t wanted = count - done < GR_STRETCH ? count - done : GR_STRETCH;
        for (size_t c = 0; c < 3; c++)
            taken = gr_kernels->compute_values(levels + c * pitch + done, wanted,
                                               output->factors + c, false, values + c * GR_STRETCH);
        store_value_run(values, GR_STRETCH, count, done, taken, output, out);
    }
    return done;
}

void gr_drop_idle_table(gr_output *output)
{
    if (output->item_size != 1)
        return;
    for (size_t at = 0; at < 256 * (size_t)output->channels; at++)
        if (output->table[at] != at % 256)
            return;
    output->table = NULL;
}

void gr_adopt_formulas(gr_output *output, const gr_formula *formulas)
{
    uint8_t levels[256];
    float values[3 * 256];
    output->computed = false;
    if (!gr_may_hold_floats(output))
        return;
    for (int level = 0; level < 256; level++)
        levels[level] = (uint8_t)level;
    for (int c = 0; c < output->channels; c++) {
        gr_factors *factors = output->factors + c;
        invert(formulas[c].divisor, factors->by_divisor);
        invert(formulas[c].deviation, factors->by_deviation);
        factors->mean = formulas[c].mean;
    }
    gr_output as_table = *output;
    as_table.past_cache = false;
    const size_t size = 256 * (size_t)output->channels * output->item_size;
    output->computed = compute_planes(levels, 0, 256, 256, &as_table, values) &&
                       !memcmp(values, output->table, size);
}

/* Into `count` pixels that follow each other in the output, from number `at` on. */
static void store_level_run(const uint8_t *levels, size_t pitch, size_t area, size_t at,
                            size_t count, const gr_output *output, uint8_t *out)
{
    const size_t channels = (size_t)output->channels, step = output->planar ? 1 : channels;
    const size_t item_size = output->item_size;
    if (step == 3 && !output->table) {
        gr_kernels->interleave(levels, pitch, count, out + 3 * at);
        return;
    }
    size_t done = 0;
    uint8_t *start = out + at * step * item_size;
    if (output->computed)
        done = step == 1 ? compute_planes(levels, pitch, area, count, output, start)
                         : compute_interleaved(levels, pitch, count, output, start);
    for (size_t c = 0; c < channels && done < count; c++, levels += pitch) {
        const size_t first = (at + done) * step + (output->planar ? c * area : c);
        if (output->table)
            look_up(levels + done, count - done, output->table + c * 256 * item_size, item_size,
                    step, out + first * item_size);
        else
            memcpy(out + first, levels, count);
    }
}

void gr_store_rows(const uint8_t *levels, size_t pitch, size_t width, size_t height, size_t y,
                   size_t rows, const gr_output *output, uint8_t *out)
{
    const gr_frame frame = output->frame;
    if (!frame.row_pitch) {
        store_level_run(levels, pitch, width * height, y * width, rows * width, output, out);
        return;
    }
    for (size_t row = 0; row < rows; row++)
        store_level_run(levels + row * width, pitch, frame.plane_pitch, (y + row) * frame.row_pitch,
                        width, output, out);
}

/* Writes `value` to `size` bytes. Each copy doubles what is there. */
static void repeat(const uint8_t *value, size_t item_size, size_t size, uint8_t *out)
{
    const bool is_one_byte = !memcmp(value, value + 1, item_size - 1);
    if (is_one_byte || !size) {
        memset(out, *value, size);
        return;
    }
    memcpy(out, value, item_size);
    for (size_t done = item_size; done < size; done *= 2)
        memcpy(out + done, out, done < size - done ? done : size - done);
}

void gr_pad_frame(const uint8_t *value, size_t height, const gr_output *output, uint8_t *out)
{
    const gr_frame frame = output->frame;
    const size_t planes = output->planar ? (size_t)output->channels : 1, item = output->item_size;
    const size_t step = item * (size_t)output->channels / planes;
    const size_t row_size = frame.row_pitch * step, used = frame.width * step;
    const size_t plane_size = frame.plane_pitch * step;
    for (size_t plane = 0; plane < planes; plane++, out += plane_size) {
        for (size_t y = 0; y < height; y++)
            repeat(value, item, row_size - used, out + y * row_size + used);
        repeat(value, item, plane_size - height * row_size, out + height * row_size);
    }
}

void gr_finish_stores(void)
{
#ifdef GR_X86_64
    _mm_sfence();
#endif
}
