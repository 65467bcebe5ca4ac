/* The frame parser, for valid records of one part. records/framing.py reads all others. */
#ifndef GR_RECORDS_H
#define GR_RECORDS_H

#include "jpeg/source.h"
#include "storage.h"

#define GR_FRAME_SIZE 8
#define GR_LENGTH_LIMIT (1 << 29) /* above it lie the flags of a record in parts */
/* The offset of a whole image file, which is read as if a frame and an image header led it. */
#define GR_UNFRAMED (-32)

typedef struct {
    int64_t file, offset;  /* of the frame */
    int64_t length;        /* of the payload, or -1 if the record was not read */
    int64_t width, height; /* of its JPEG, or 0 if that is for Python to find out */
    int64_t checksum;      /* the CRC-32 that its payload must have, or -1 */
} gr_record_ref;

/* For a frame, `limit` bytes of payload with their padding, and the next record's magic word. */
static inline int64_t gr_record_room(int64_t limit)
{
    return GR_FRAME_SIZE + ((limit + 3) & ~3) + 4;
}

/* Reads the frame and up to `limit` bytes of the payload into `target`, which is aligned to 4.
 * Returns the payload's length, or -1. Of a payload that is read whole, the length is certain. */
int64_t gr_read_record(gr_reader *reader, int64_t offset, int64_t limit, uint8_t *target);

/* Where the image starts in a payload, of which `head` is the first 4 bytes; or else -1. */
int64_t gr_image_start(const uint8_t *head, int64_t length);

/* All of a record that has a width, checked. It adds the time that it takes to `seconds`. */
bool gr_read_jpeg(const gr_files *files, const gr_record_ref *record, gr_scratch *scratch,
                  gr_jpeg *jpeg, double *seconds);

#endif
