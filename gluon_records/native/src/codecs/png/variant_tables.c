/* The two tables that variants.h declares. */
#include "../../platform/processor.h"
#include "variants.h"

const struct gr_png_kernels gr_portable_png = {gr_inflate, gr_png_unfilter};

#ifdef GR_X86_64
const struct gr_png_kernels gr_avx2_png = {gr_inflate_avx2, gr_png_unfilter_avx2};
#endif
