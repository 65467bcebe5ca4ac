#include "columns.h"

#include <string.h>

/* Such taps fill up the last block. */
static bool is_padding(gr_tap tap)
{
    return !tap.weights[0] && !tap.weights[1];
}

/* The first position that half a block reads, or 0 if it is all padding. */
static int32_t start_of(const gr_tap *taps)
{
    int32_t lowest = INT32_MAX;
    for (size_t i = 0; i < GR_HALF_BLOCK; i++)
        lowest = !is_padding(taps[i]) && taps[i].first < lowest ? taps[i].first : lowest;
    return lowest == INT32_MAX ? 0 : lowest;
}

size_t gr_columns_size(const gr_columns *columns)
{
    return columns->count / GR_BLOCK * sizeof(gr_block) + 2 * columns->count * columns->windows;
}

void gr_arrange_columns(gr_columns *columns, uint8_t *memory)
{
    const size_t count = columns->count, windows = columns->windows;
    columns->picks = memset(memory, 128, 2 * count * windows);
    columns->blocks = (gr_block *)(memory + 2 * count * windows);
    for (size_t x = 0; x < count; x += GR_HALF_BLOCK) {
        const gr_tap *taps = columns->taps + x;
        gr_block *block = columns->blocks + x / GR_BLOCK;
        uint8_t *picks = memory + x / GR_BLOCK * windows * 2 * GR_BLOCK;
        const int32_t start = start_of(taps);
        block->starts[x / GR_HALF_BLOCK % 2] = (size_t)start;
        for (size_t i = 0; i < GR_BLOCK; i++) {
            const gr_tap *tap = taps + i / 2;
            const size_t slot = 2 * (x % GR_BLOCK) + i;
            const size_t at = (size_t)((i % 2 ? tap->second : tap->first) - start);
            const int weight = tap->weights[i % 2], coarse = weight / 16 - weight / GR_WEIGHT_ONE;
            block->coarse[slot] = (int8_t)coarse;
            block->fine[slot] = (int8_t)(weight - 16 * coarse);
            if (weight)
                picks[at / GR_BLOCK * 2 * GR_BLOCK + slot] = at % GR_BLOCK;
        }
    }
}
