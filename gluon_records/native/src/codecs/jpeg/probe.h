/* The size of a JPEG that is still on the disk. It is images/formats.py's, for plain headers. */
#ifndef GR_JPEG_PROBE_H
#define GR_JPEG_PROBE_H

#include "../codec.h"

/* The rule for `exif` that leaves a JFIF file unturned: `Turning` in images/orientation.py. */
#define GR_AS_IMDECODE 2

gr_prober gr_jpeg_probe;

#endif
