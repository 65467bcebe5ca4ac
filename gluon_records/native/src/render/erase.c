#include "erase.h"

#include <string.h>

/* SplitMix64, as in base/rng.py. */
static inline uint64_t hashed(uint64_t key, uint64_t counter)
{
    uint64_t bits = counter * 0x9E3779B97F4A7C15 + key;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

/* One hash serves four neighbours. */
static inline void erase_row(const gr_erasure *e, const gr_erased_box *box, size_t channel,
                             size_t y, size_t item_size, size_t step, uint8_t *out)
{
    const size_t width = (size_t)box->width, mask = e->choices - 1;
    const uint8_t *table = e->table + channel * e->choices * item_size;
    const uint64_t seed = (uint64_t)box->seed, row = channel * (size_t)box->height + y;
    const uint64_t plain = (hashed(seed, channel) & 0xFFFF) * 0x0001000100010001;
    const bool per_pixel = e->per_pixel;
    for (size_t x = 0; x < width; x += 4) {
        uint64_t bits = per_pixel ? hashed(seed, (row << 32) + x / 4) : plain;
        for (size_t k = x; k < x + 4 && k < width; k++, bits >>= 16)
            memcpy(out + k * step, table + (bits & mask) * item_size, item_size);
    }
}

void gr_erase(const gr_erasure *e, gr_box band, const gr_output *output, uint8_t *out)
{
    const size_t channels = (size_t)output->channels, item = output->item_size;
    const size_t step = output->planar ? item : item * channels;
    const size_t row_pitch = gr_row_pitch(output, (size_t)band.width);
    const size_t plane_pitch = gr_plane_pitch(output, (size_t)(band.width * band.height));
    const size_t plane = output->planar ? item * plane_pitch : item;
    for (size_t n = 0; n < e->count; n++) {
        const gr_erased_box *box = e->boxes + n;
        for (int64_t y = box->y > band.y ? box->y : band.y;
             y < box->y + box->height && y < band.y + band.height; y++)
            for (size_t c = 0; c < channels; c++) {
                uint8_t *row =
                    out + c * plane + ((size_t)(y - band.y) * row_pitch + (size_t)box->x) * step;
                if (item == 4)
                    erase_row(e, box, c, (size_t)(y - box->y), 4, step, row);
                else
                    erase_row(e, box, c, (size_t)(y - box->y), item, step, row);
            }
    }
}
