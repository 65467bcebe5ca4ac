/* The Huffman decoder that reads a baseline scan from one place, two symbols at a look-up.
 * It gives the very coefficients that libjpeg-turbo's own would. */
#ifndef GR_HUFFMAN_H
#define GR_HUFFMAN_H

#include "huffman_tables.h"

/* More bytes than one MCU can take, so that running out need be noticed only between MCUs. */
#define GR_MCU_SLACK (D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 32)

/* Reads `count` MCUs of unstuffed `data` into `blocks`, which hold zeros, or only measures them if
 * that is NULL. It stops after an MCU that ends beyond bit `limit`. Returns how many it has read,
 * or 0 where it meets a code that is in no table. */
typedef size_t gr_mcu_reader(const gr_mcu_layout *layout, const uint8_t *data, size_t limit,
                             gr_cursor *cursor, size_t count, JBLOCK *blocks);
gr_mcu_reader gr_huffman_read, gr_huffman_read_bmi2;

#endif
