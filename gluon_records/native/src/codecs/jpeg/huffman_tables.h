/* Look-up tables for the Huffman decoders. */
#ifndef GR_HUFFMAN_TABLES_H
#define GR_HUFFMAN_TABLES_H

#include <stdint.h>

#include "../../platform/compiler.h"
#include "library.h"

/* 10 is no faster, and 12 costs more in cache and in building than it saves in look-ups. */
#define GR_PEEK_BITS 11
#define GR_PEEK_ENTRIES (1 << GR_PEEK_BITS)
/* From this coefficient on, the first symbol of a pair might end the block. */
#define GR_PAIRS_END 60

/* As advances. A code of more than GR_PEEK_BITS bits can be taken in two steps: one over the bits
 * that it has in excess, which in real tables are all ones, and one from GR_LONG_CODES. */
#define GR_END_OF_BLOCK 64
#define GR_LONG_CODE 128
#define GR_UNKNOWN_CODE 192

/* One symbol or two, each a code and then the bits of a value. A single symbol has a first value
 * of 0, for the next coefficient, which holds nothing else yet. */
typedef struct {
    uint8_t bits_and_run; /* the bits taken in all, plus 64 for each zero before the first value */
    int8_t first_value;
    uint8_t last_size; /* the bits of the last value */
    uint8_t advance;   /* through the block. The last value is the last coefficient passed */
} gr_step;

enum { GR_SINGLES, GR_PAIRS, GR_LONG_CODES };

/* Indexed by the stream's next GR_PEEK_BITS bits. A DC table has only singles. */
typedef struct {
    gr_step steps[3][GR_PEEK_ENTRIES];

    /* By length: the first code that is too high, and where the symbols lie. */
    int32_t limit[17], offset[17];
    uint8_t counts[17], symbols[256];
    bool is_dc, built;
} gr_table;

/* The blocks of an MCU. */
typedef struct {
    int count;
    const gr_table *dc[D_MAX_BLOCKS_IN_MCU], *ac[D_MAX_BLOCKS_IN_MCU];
    int component[D_MAX_BLOCKS_IN_MCU];
    bool needs_ac[D_MAX_BLOCKS_IN_MCU]; /* not for a block that becomes one pixel, or none */
    uint8_t places[DCTSIZE2];           /* in a block, of the coefficients as the stream has them */
} gr_mcu_layout;

/* All that a decoder carries from one MCU to the next. */
typedef struct {
    size_t position; /* in bits */
    unsigned last_dc[MAX_COMPS_IN_SCAN];
} gr_cursor;

/* Whether libjpeg would accept it. */
bool gr_is_valid_table(const JHUFF_TBL *source, bool is_dc);

/* `source` is valid. A table that was built from its equal is left as it is. */
void gr_build_table(gr_table *table, const JHUFF_TBL *source, bool is_dc);

/* In one step, the long code at the top of `window`. Its advance may be GR_UNKNOWN_CODE. */
gr_step gr_long_step(const gr_table *table, uint64_t window);

/* The signed value of `size` bits that ends `end` (modulo 64) bits into `window`. */
GR_INLINE int gr_value_at(uint64_t window, unsigned end, unsigned size)
{
    static const int masks[16] = {0,   1,   3,    7,    15,   31,   63,    127,
                                  255, 511, 1023, 2047, 4095, 8191, 16383, 32767};
    const int mask = masks[size], raw = (int)(window >> (0 - end) % 64) & mask;
    return raw - ((2 * raw - mask) >> 31 & mask);
}

#endif
