#include "ranges.h"

#include "crc.h"

/* Python reads a longer range, and says what is wrong with it. */
#define MOST_BYTES (1 << 29)

static const uint8_t *bytes_of(gr_reader *reader, const gr_image_range *range, gr_scratch *scratch)
{
    if (reader->files->held)
        return gr_view_held(reader, range->offset, range->length);
    const bool read = gr_reserve(scratch, (size_t)range->length) &&
                      gr_read(reader, range->offset, range->length, scratch->data) &&
                      gr_is_unchanged(reader, false);
    return read ? scratch->data : NULL;
}

/* The range's bytes, or NULL unless they are intact. */
static const uint8_t *read_range(const gr_files *files, const gr_image_range *range,
                                 gr_scratch *scratch)
{
    gr_reader reader;
    const bool holds_image = range->image_start >= 0 && range->image_start < range->length &&
                             range->tail_size >= 0 &&
                             range->tail_size < range->length - range->image_start;
    if (!holds_image || range->length >= MOST_BYTES || !gr_open(&reader, files, range->file))
        return NULL;
    const uint8_t *bytes = bytes_of(&reader, range, scratch);
    gr_close(&reader);
    if (!bytes || range->checksum < 0)
        return bytes;
    return range->checksum == gr_crc32(bytes, (size_t)range->length) ? bytes : NULL;
}

bool gr_read_image(const gr_files *files, const gr_image_range *range, gr_scratch *scratch,
                   gr_encoded *image, double *seconds)
{
    const double began = gr_now();
    const uint8_t *bytes = read_range(files, range, scratch);
    if (bytes)
        *image = (gr_encoded){.data = bytes + range->image_start,
                           .size = (size_t)(range->length - range->image_start - range->tail_size),
                           .width = range->width,
                           .height = range->height,
                           .is_mask = range->is_mask};
    *seconds += gr_now() - began;
    return bytes != NULL;
}
