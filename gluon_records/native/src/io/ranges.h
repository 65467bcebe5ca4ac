/* Reading an encoded image that is a range of a file's bytes. */
#ifndef GR_RANGES_H
#define GR_RANGES_H

#include "../encoded.h"
#include "storage.h"

typedef struct {
    int64_t file, offset, length;
    int64_t image_start;   /* counted from `offset` */
    int64_t checksum;      /* the CRC-32 that all `length` bytes must have, or -1 */
    int64_t width, height; /* of the image, as it was probed */
    int64_t kind, is_mask; /* a gr_image_kind; and as in gr_encoded */
    int64_t tail_size;     /* the bytes after the image, such as a record's stored fields */
} gr_image_range;

/* Reads all of the range into `scratch`, unless it is held in memory, and checks it. It adds the
 * time taken to `seconds`. */
bool gr_read_image(const gr_files *files, const gr_image_range *range, gr_scratch *scratch,
                   gr_encoded *image, double *seconds);

#endif
