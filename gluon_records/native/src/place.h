/* Records that are one plain JPEG: finding their sizes now, and reading them later.
 *
 * Nothing here explains a fault. Whatever is not plain is left to the Python reader. */
#ifndef GR_PLACE_H
#define GR_PLACE_H

#include "jpeg.h"

typedef struct {
    int64_t fd, file_size, modified; /* as the file was opened; in nanoseconds */
    int64_t offset;                  /* of the frame */
    int64_t length, image_start;     /* of the payload, and in it */
    int64_t width, height;           /* 0 if the record is not plain */
} gr_place;

int64_t gr_read_fully(int fd, void *target, int64_t size, int64_t offset);

/* Fills in the last four fields, and copies up to `head_size` of the payload's first bytes. */
void gr_locate(gr_place *place, uint8_t *head, size_t head_size);

/* The JPEG, or NULL if the file has changed or the next record does not confirm the length. */
const uint8_t *gr_read_image(const gr_place *place, gr_scratch *scratch);

#endif
