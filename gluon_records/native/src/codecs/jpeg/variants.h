/* The parts of the JPEG decoder that depend on the processor: its entry in the table of kernels.
 *
 * avx2.c and avx512.c each define a few vector operations, and then include the same code from
 * loops/. So the two differ in little but the width of their vectors. */
#ifndef GR_JPEG_VARIANTS_H
#define GR_JPEG_VARIANTS_H

#include "huffman.h"
#include "idct.h"
#include "lanes.h"
#include "ycbcr.h"

/* Copies the coded bytes from `*coded` on to `plain`, without their stuffed zeros, and advances
 * `*coded`. Returns how many it has written, which is `most` at most. It stops some way before a
 * marker and before `end`, and may overwrite GR_MCU_SLACK bytes after its result. */
typedef size_t gr_unstuffer(const uint8_t **coded, const uint8_t *end, uint8_t *plain, size_t most);

struct gr_jpeg_kernels {
    gr_mcu_reader *read_mcus;
    /* Without these, the rest are NULL, and neither the lanes nor reconstruct.c are used. */
    bool has_vectors;
    gr_unstuffer *unstuff;
    gr_step_storer *store_steps;
    gr_block_transform *idct;
    gr_row_transform *idct_of_row;
    void (*clear_blocks)(const gr_block_run *run);
    gr_ycbcr_converter *convert_ycbcr;
};

extern const struct gr_jpeg_kernels gr_portable_jpeg, gr_avx2_jpeg, gr_avx512_jpeg;

#endif
