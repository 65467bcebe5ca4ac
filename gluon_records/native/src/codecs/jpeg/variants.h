/* The parts of the JPEG decoder that depend on the processor: its entry in the table of kernels. */
#ifndef GR_JPEG_VARIANTS_H
#define GR_JPEG_VARIANTS_H

#include "huffman.h"
#include "lanes.h"

/* huffman.h, lanes.h and reconstruct.h say what these do. */
struct gr_jpeg_kernels {
    gr_mcu_reader *read_mcus;
    bool (*prepare_lanes)(gr_lanes **lanes, const gr_mcu_layout *layout);
    bool (*can_reconstruct)(j_decompress_ptr info);
};

extern const struct gr_jpeg_kernels gr_portable_jpeg, gr_avx2_jpeg;

#endif
