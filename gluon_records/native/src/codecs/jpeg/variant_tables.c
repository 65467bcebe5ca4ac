/* The two tables that variants.h declares. */
#include "../../platform/processor.h"
#include "reconstruct.h"
#include "variants.h"

/* Without AVX2, lanes are not known to pay. */
static bool has_no_lanes(gr_lanes **lanes, const gr_mcu_layout *layout)
{
    (void)lanes, (void)layout;
    return false;
}

static bool cannot_reconstruct(j_decompress_ptr info)
{
    (void)info;
    return false;
}

const struct gr_jpeg_kernels gr_portable_jpeg = {gr_huffman_read, has_no_lanes, cannot_reconstruct};

#ifdef GR_X86_64
const struct gr_jpeg_kernels gr_avx2_jpeg = {gr_huffman_read_bmi2, gr_lanes_prepare,
                                             gr_can_reconstruct};
#endif
