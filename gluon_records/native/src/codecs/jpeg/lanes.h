/* The Huffman decoder that reads a baseline scan from several places at once.
 *
 * One stream leaves the processor waiting, since each look-up needs the one before. So several
 * lanes start at even distances, each as if an MCU began there, and take steps in turn without a
 * branch. A lane that starts wrongly nearly always falls into step within a few MCUs. Its steps are
 * used only from where it has an MCU begin at the very bit at which the true reading has arrived:
 * from there on the two cannot differ. huffman.c reads whatever no lane has, damage included. */
#ifndef GR_LANES_H
#define GR_LANES_H

#include "huffman_tables.h"

/* The most bytes that the lanes share out at once, and the fewest that are worth it. */
#define GR_LANES_SPAN 32768
#define GR_LANES_LEAST_SPAN 2048
/* They may read this many bytes beyond their span. */
#define GR_LANES_SLACK 4096
/* The most blocks that one call of gr_lanes_read may store. */
#define GR_LANES_MOST_BLOCKS 128

typedef struct gr_lanes gr_lanes;

/* Call this once, before any decoding. */
void gr_prepare_lanes(void);

/* Makes `*lanes`, which starts as NULL and is for `free`, ready for a scan. False if there is
 * no memory. Lanes need vectors. */
bool gr_lanes_begin(gr_lanes **lanes, const gr_mcu_layout *layout);

/* Runs the lanes over `span` bits of unstuffed `data`, from the MCU at bit `start`.
 * Returns the bit from which on they have nothing. */
size_t gr_lanes_run(gr_lanes *lanes, const uint8_t *data, size_t start, size_t span);

/* As gr_huffman_read, but gives only those MCUs that a lane has, which may be none. */
size_t gr_lanes_read(gr_lanes *lanes, gr_cursor *cursor, size_t count, JBLOCK *blocks);

/* A kernel of gr_lanes_read. It stores the values of the current lane's steps between `from` and
 * `to`, which are whole blocks. */
typedef void gr_step_storer(const gr_lanes *lanes, size_t from, size_t to, JCOEF *blocks);

#endif
