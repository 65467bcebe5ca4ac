/* The parts of the PNG decoder that depend on the processor: its entry in the table of kernels. */
#ifndef GR_PNG_VARIANTS_H
#define GR_PNG_VARIANTS_H

#include "inflate/inflate.h"
#include "unfilter.h"

struct gr_png_kernels {
    gr_inflater *inflate;
    gr_png_unfilterer *unfilter;
};

extern const struct gr_png_kernels gr_portable_png, gr_avx2_png;

#endif
