/* Copying rows between interleaved pixels and planes. */
#include "portable.h"

#include "../loops/interleave.h"

static void split_row(const uint8_t *row, size_t count, bool reversed, gr_format format,
                      size_t pitch, uint8_t *restrict planes)
{
    if (format == GR_GREY && !reversed) {
        memcpy(planes, row, count);
        return;
    }
    for (size_t c = 0; c < gr_channels_of(format); c++)
        for (size_t x = 0; x < count; x++)
            planes[c * pitch + x] = row[(reversed ? count - 1 - x : x) * format + c];
}

static void copy_planes(const uint8_t *row, size_t row_pitch, size_t channels, size_t count,
                        bool reversed, size_t pitch, uint8_t *planes)
{
    for (size_t c = 0; c < channels; c++)
        split_row(row + c * row_pitch, count, reversed, GR_GREY, 0, planes + c * pitch);
}

static void join_row(const uint8_t *planes, size_t pitch, size_t count, uint8_t *restrict row)
{
    for (size_t x = 0; x < count; x++)
        for (size_t c = 0; c < 4; c++)
            row[4 * x + c] = c < 3 ? planes[c * pitch + x] : 0;
}

static void interleave(const uint8_t *planes, size_t pitch, size_t count, uint8_t *out)
{
    gr_interleave_loop(planes, pitch, count, out);
}

void gr_portable_rows(gr_kernel_table *table)
{
    table->split_row = split_row;
    table->copy_planes = copy_planes;
    table->join_row = join_row;
    table->interleave = interleave;
}
