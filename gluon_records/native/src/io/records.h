/* The frame parser, for valid records of one part. records/framing.py reads all others. */
#ifndef GR_RECORDS_H
#define GR_RECORDS_H

#include "storage.h"

#define GR_FRAME_SIZE 8
#define GR_HEADER_SIZE 24
#define GR_LENGTH_LIMIT (1 << 29) /* above it lie the flags of a record in parts */

typedef struct {
    int64_t file, offset;  /* of the frame */
    int64_t length;        /* of the payload, or -1 if the record was not read */
    int64_t width, height; /* of its image, if that has a `kind` */
    int64_t checksum;      /* the CRC-32 that its payload must have, or -1 */
    int64_t kind;          /* GR_UNPROBED, unless it is in one part and its image is plain */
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

/* Where the image that begins at `start` ends: before any stored fields. `head` is the header. */
int64_t gr_image_end(const uint8_t *head, int64_t start, int64_t length);

#endif
