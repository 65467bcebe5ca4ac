/* Copying rows between interleaved pixels and planes. A last block overlaps the one before. */
#include "neon.h"

#ifdef GR_NEON

static void split_row(const uint8_t *row, size_t count, bool reversed, gr_format format,
                      size_t pitch, uint8_t *planes)
{
    if (format == GR_GREY || count < 16) {
        gr_portable.split_row(row, count, reversed, format, pitch, planes);
        return;
    }
    static const uint8_t backwards[16] = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
    const uint8x16_t order = vld1q_u8(backwards);
    for (size_t next = 0; next < count; next += 16) {
        const size_t x = next + 16 < count ? next : count - 16;
        const uint8_t *at = row + (reversed ? count - 16 - x : x) * format;
        uint8x16x3_t v;
        if (format == GR_RGB)
            v = vld3q_u8(at);
        else {
            const uint8x16x4_t all = vld4q_u8(at);
            for (size_t c = 0; c < 3; c++)
                v.val[c] = all.val[c];
        }
        for (size_t c = 0; c < 3; c++)
            vst1q_u8(planes + c * pitch + x, reversed ? vqtbl1q_u8(v.val[c], order) : v.val[c]);
    }
}

static void join_row(const uint8_t *planes, size_t pitch, size_t count, uint8_t *row)
{
    size_t x = 0;
    for (; x + 16 <= count; x += 16) {
        const uint8x16x4_t v = {{vld1q_u8(planes + x), vld1q_u8(planes + pitch + x),
                                 vld1q_u8(planes + 2 * pitch + x), vdupq_n_u8(0)}};
        vst4q_u8(row + 4 * x, v);
    }
    gr_portable.join_row(planes + x, pitch, count - x, row + 4 * x);
}

void gr_neon_rows(gr_kernel_table *table)
{
    table->split_row = split_row;
    table->join_row = join_row;
}

#endif
