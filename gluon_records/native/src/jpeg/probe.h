/* The size of a JPEG that is still on the disk. It is images/formats.py's, for plain headers. */
#ifndef GR_JPEG_PROBE_H
#define GR_JPEG_PROBE_H

#include "../storage.h"

/* The rule for `exif` that leaves a JFIF file unturned: `Turning` in images/orientation.py. */
#define GR_AS_IMDECODE 2

/* False if the bytes from `start` to `end` are no plain JPEG, or with `exif`, no upright one. */
bool gr_jpeg_probe(gr_reader *reader, int64_t start, int64_t end, int exif, int64_t *width,
                   int64_t *height);

#endif
