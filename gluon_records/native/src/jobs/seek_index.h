/* The seek points of a dataset's large JPEGs, in a block of memory that its workers share.
 *
 * The block starts as zeros. It holds the count of its used bytes, a hash table, and entries that
 * never move or go. Nothing is locked, so no thread or process can hold up another by dying. */
#ifndef GR_SEEK_INDEX_H
#define GR_SEEK_INDEX_H

#include "../codecs/jpeg/decode.h"
#include "../io/ranges.h"

typedef struct {
    uint8_t *block; /* aligned to 8, or NULL */
    int64_t size;
} gr_seek_index;

/* Whether `pixels` are so small a part of so large an image that seek points pay. */
bool gr_is_patch(const gr_image_range *range, const gr_pixels *pixels);

/* The first call for a range reads it whole, and learns its points if there is room for them.
 * This and later calls read only its header and the rows that `pixels` need, into `scratch`, and
 * check that those bytes are the same as then. False if the range is to be read the usual way. */
bool gr_read_patch(const gr_seek_index *index, const gr_files *files, const gr_image_range *range,
                   const gr_pixels *pixels, gr_scratch *scratch, gr_decoder_memory *memory,
                   gr_encoded *jpeg, double *reading_seconds);

#endif
