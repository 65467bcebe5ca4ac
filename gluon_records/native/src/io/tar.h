/* Walking through the usual headers of a tar. tars/headers.py defines them, and judges all others. */
#ifndef GR_TAR_H
#define GR_TAR_H

#include "storage.h"

typedef struct {
    int64_t offset, size; /* of a file's bytes */
    int64_t header_sum;   /* the CRC-32 of the block before them */
} gr_tar_file;

typedef struct {
    gr_tar_file *files;
    size_t count, most_files;
    uint8_t *names; /* each with a NUL after it */
    size_t name_bytes, most_name_bytes;
} gr_tar_listing;

/* Lists the files from `start` on. Returns where the first entry begins that it has not passed:
 * the tar's end, an unusual or damaged entry, or one for which the listing has no room. */
int64_t gr_list_tar(gr_reader *reader, int64_t start, gr_tar_listing *listing);

#endif
