/* The size and kind of a PNG that is still on the disk. They are images/formats.py's. */
#ifndef GR_PNG_PROBE_H
#define GR_PNG_PROBE_H

#include "../codec.h"

gr_prober gr_png_probe;

#endif
