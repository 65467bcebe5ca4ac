#include "ranges.h"

#include "crc.h"

/* Python reads a longer range, and says what is wrong with it. */
#define MOST_BYTES (1 << 29)

static bool read_range(const gr_files *files, const gr_image_range *range, gr_scratch *scratch)
{
    gr_reader reader;
    const bool holds_image = range->image_start >= 0 && range->image_start < range->length;
    if (!holds_image || range->length >= MOST_BYTES)
        return false;
    if (!gr_reserve(scratch, (size_t)range->length) || !gr_open(&reader, files, range->file))
        return false;
    const bool read = gr_read(&reader, range->offset, range->length, scratch->data) &&
                      gr_is_unchanged(&reader, false);
    gr_close(&reader);
    if (!read || range->checksum < 0)
        return read;
    return range->checksum == gr_crc32(scratch->data, (size_t)range->length);
}

bool gr_read_image(const gr_files *files, const gr_image_range *range, gr_scratch *scratch,
                   gr_encoded *image, double *seconds)
{
    const double began = gr_now();
    const bool intact = read_range(files, range, scratch);
    if (intact)
        *image = (gr_encoded){.data = scratch->data + range->image_start,
                           .size = (size_t)(range->length - range->image_start),
                           .width = range->width,
                           .height = range->height};
    *seconds += gr_now() - began;
    return intact;
}
