#include "huffman.h"

#include <stdlib.h>
#include <string.h>

#include "../kernels.h"
#include "huffman_tables.h"

#define MAX_STRAY_BYTES 32
/* More than one MCU can consume, so that running out need be noticed only between them. */
#define SLACK (D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 32)

/* How libjpeg's private jpeg_entropy_decoder begins, from libjpeg 6b to libjpeg-turbo 3. */
typedef struct {
    void (*start_pass)(j_decompress_ptr info);
    boolean (*decode_mcu)(j_decompress_ptr info, JBLOCKROW *blocks);
} entropy_methods;

/* The top `count` of `bits` are unread; those below them repeat what is at `next`, or are 0. */
typedef struct {
    uint64_t bits;
    const uint8_t *next;
    unsigned count;
} bit_stream;

struct gr_scan {
    bit_stream stream;
    uint8_t *plain;           /* this restart interval, without its stuffed zeros */
    const uint8_t *plain_end;
    const uint8_t *coded, *coded_end; /* the rest of the file */
    unsigned until_restart, restarts, padded_restarts;
    size_t mcus_left;
    JDIMENSION column, first_column, end_column; /* in MCUs */
    unsigned last_dc[MAX_COMPS_IN_SCAN];
    const gr_table *dc[D_MAX_BLOCKS_IN_MCU], *ac[D_MAX_BLOCKS_IN_MCU];
    bool needs_ac[D_MAX_BLOCKS_IN_MCU]; /* not for a block that becomes one pixel, or none */
    gr_scan_escape *escape;
    gr_table dc_tables[NUM_HUFF_TBLS], ac_tables[NUM_HUFF_TBLS];
};

static const uint8_t natural_order[DCTSIZE2] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};

bool gr_leftover_is_damage(const uint8_t *end, size_t size)
{
    /* The first few may be the encoder's last bits, before its padding. */
    return size > MAX_STRAY_BYTES && memcmp(end - size + 8, end - size + 9, size - 9) != 0;
}

/* Leaves at least 56 bits. A step takes at most 31, so the next peek need not wait for this. */
GR_INLINE void refill(bit_stream *s)
{
    s->bits |= gr_load_big_endian(s->next) >> s->count;
    s->next += (63 - s->count) >> 3;
    s->count |= 56;
}

GR_INLINE size_t peek_and_refill(bit_stream *s)
{
    const size_t index = s->bits >> (64 - GR_PEEK_BITS);
    refill(s);
    return index;
}

GR_INLINE void consume(bit_stream *s, unsigned bits)
{
    s->bits <<= bits;
    s->count -= bits;
}

/* The signed value whose bits, as many as `mask` has, end `end` bits into the stream. */
GR_INLINE int value_at(const bit_stream *s, unsigned end, unsigned mask)
{
    const int raw = (int)((unsigned)(s->bits >> (-end & 63)) & mask);
    return raw - ((2 * raw - (int)mask) >> 31 & (int)mask);
}

static gr_symbol long_symbol(j_decompress_ptr info, const gr_table *table, uint64_t bits)
{
    const gr_symbol symbol = gr_long_symbol(table, (uint32_t)(bits >> 48));
    if (!symbol.bits)
        ((struct gr_scan *)info->client_data)
            ->escape(info, "its scan holds an unknown Huffman code");
    return symbol;
}

/* As libjpeg, put what overshoots the block in its last place. An end of block puts 0 there. */
GR_INLINE void store_last(JCOEF *block, unsigned position, int value)
{
    block[natural_order[position < DCTSIZE2 ? position : DCTSIZE2 - 1]] = (JCOEF)value;
}

/* `block` holds zeros, and is written only if `wanted`. */
GR_INLINE void read_ac(j_decompress_ptr info, bit_stream *s, const gr_table *table, JCOEF *block,
                    const bool wanted)
{
    unsigned at = 0; /* the last coefficient that is known */
    for (;;) {
        const size_t i = peek_and_refill(s);
        const unsigned after = at + table->pair_advance[i], pair_bits = table->pair_bits[i];
        if (after < DCTSIZE2 - 1) {
            if (wanted) {
                const gr_symbol *first = table->first + i;
                block[natural_order[at + first->advance]] =
                    (JCOEF)value_at(s, first->bits, first->mask);
                block[natural_order[after]] = (JCOEF)value_at(s, pair_bits, table->last_mask[i]);
            }
            consume(s, pair_bits);
            at = after;
            continue;
        }
        gr_symbol first = table->first[i];
        if (GR_UNLIKELY(first.advance == GR_LONG_CODE)) {
            first = long_symbol(info, table, s->bits);
            at += first.advance;
            if (wanted)
                store_last(block, at, value_at(s, first.bits, first.mask));
            consume(s, first.bits);
            if (at < DCTSIZE2 - 1)
                continue;
            return;
        }
        /* If the first symbol ends the block, the second is not ours. No branch can guess that. */
        const unsigned both = -(unsigned)(at + first.advance < DCTSIZE2 - 1);
        if (wanted) {
            block[DCTSIZE2 - 1] = (JCOEF)value_at(s, pair_bits, table->last_mask[i] & both);
            store_last(block, at + first.advance, value_at(s, first.bits, first.mask));
        }
        consume(s, first.bits + ((pair_bits - first.bits) & both));
        return;
    }
}

/* Copies the data up to the next marker, and starts on it. */
static void start_interval(j_decompress_ptr info, struct gr_scan *scan)
{
    const uint8_t *from = scan->coded, *end = scan->coded_end, *mark;
    uint8_t *to = scan->plain;
    while (end - from >= 2 && (mark = memchr(from, 0xFF, (size_t)(end - from - 1)))) {
        const bool stuffed = mark[1] == 0;
        memcpy(to, from, (size_t)(mark - from) + stuffed);
        to += mark - from + stuffed;
        from = mark + 2 * stuffed;
        if (!stuffed)
            break;
    }
    memset(to, 0, SLACK);
    scan->coded = from;
    scan->plain_end = to;
    scan->stream = (bit_stream){0, scan->plain, 0};
    refill(&scan->stream);
    scan->until_restart = info->restart_interval;
    memset(scan->last_dc, 0, sizeof scan->last_dc);
}

GR_INLINE int64_t bits_left(const struct gr_scan *scan)
{
    return (int64_t)(scan->plain_end - scan->stream.next) * 8 + scan->stream.count;
}

static void restart(j_decompress_ptr info, struct gr_scan *scan)
{
    const uint8_t *marker = scan->coded;
    while (scan->coded_end - marker > 2 && marker[0] == 0xFF && marker[1] == 0xFF)
        marker++;
    if (scan->coded_end - marker < 2 || marker[0] != 0xFF ||
        marker[1] != JPEG_RST0 + (scan->restarts++ & 7))
        scan->escape(info, NULL);
    const size_t stray = (size_t)bits_left(scan) / 8;
    if (gr_leftover_is_damage(scan->plain_end, stray))
        scan->escape(info, GR_LEFTOVER);
    scan->padded_restarts += stray > 0;
    scan->coded = marker + 2;
    start_interval(info, scan);
}

bool gr_huffman_read_all(const gr_huffman_memory *memory)
{
    return memory->scan && memory->scan->mcus_left == 0;
}

bool gr_huffman_padding_is_rare(const gr_huffman_memory *memory)
{
    const unsigned padded = memory->scan->padded_restarts, all = memory->scan->restarts;
    /* One of one proves no habit while there are more to come. */
    if (padded == 1)
        return all > 1 || !gr_huffman_read_all(memory);
    return padded > 0 && padded < all / 4;
}

/* `blocks` is NULL in the rows that libjpeg is skipping. */
GR_INLINE boolean read_mcu(j_decompress_ptr info, JBLOCKROW *blocks)
{
    struct gr_scan *scan = info->client_data;
    if (info->restart_interval) {
        if (scan->until_restart == 0)
            restart(info, scan);
        scan->until_restart--;
    }
    const bool wanted =
        blocks && scan->column >= scan->first_column && scan->column < scan->end_column;
    if (++scan->column == info->MCUs_per_row)
        scan->column = 0;

    bit_stream s = scan->stream;
    for (int b = 0; b < info->blocks_in_MCU; b++) {
        gr_symbol dc = scan->dc[b]->first[peek_and_refill(&s)];
        if (GR_UNLIKELY(!dc.bits))
            dc = long_symbol(info, scan->dc[b], s.bits);
        const unsigned level = scan->last_dc[info->MCU_membership[b]] +=
            (unsigned)value_at(&s, dc.bits, dc.mask);
        consume(&s, dc.bits);
        if (wanted)
            blocks[b][0][0] = (JCOEF)level;
        if (wanted && scan->needs_ac[b])
            read_ac(info, &s, scan->ac[b], blocks[b][0], true);
        else
            read_ac(info, &s, scan->ac[b], NULL, false);
    }
    scan->stream = s;
    if (GR_UNLIKELY(bits_left(scan) < 0))
        scan->escape(info, NULL);
    if (GR_UNLIKELY(--scan->mcus_left == 0) &&
        gr_leftover_is_damage(scan->plain_end, (size_t)bits_left(scan) / 8))
        scan->escape(info, GR_LEFTOVER);
    return TRUE;
}

static boolean read_mcu_portably(j_decompress_ptr info, JBLOCKROW *blocks)
{
    return read_mcu(info, blocks);
}

#ifdef GR_X86_VECTORS
GR_TARGET("bmi,bmi2") static boolean read_mcu_bmi2(j_decompress_ptr info, JBLOCKROW *blocks)
{
    return read_mcu(info, blocks);
}
#endif

static bool is_known_kind(j_decompress_ptr info)
{
    /* A later libjpeg-turbo may lay out its private structures otherwise.
     * Lossless JPEG, which has no blocks, never has 63 in Se. */
    return LIBJPEG_TURBO_VERSION_NUMBER < 4000000 && info->entropy && !info->arith_code &&
           !jpeg_has_multiple_scans(info) && info->data_precision == 8 && info->Ss == 0 &&
           info->Se == DCTSIZE2 - 1;
}

bool gr_huffman_take_over(j_decompress_ptr info, JDIMENSION left, gr_huffman_memory *memory,
                          gr_scan_escape *escape)
{
    if (!is_known_kind(info) || !gr_reserve(&memory->plain, info->src->bytes_in_buffer + SLACK))
        return false;
    if (!memory->scan) {
        if (!(memory->scan = malloc(sizeof *memory->scan)))
            return false;
        for (int i = 0; i < NUM_HUFF_TBLS; i++)
            memory->scan->dc_tables[i].built = memory->scan->ac_tables[i].built = false;
    }
    struct gr_scan *scan = memory->scan;
    for (int b = 0; b < info->blocks_in_MCU; b++) {
        const jpeg_component_info *component = info->cur_comp_info[info->MCU_membership[b]];
        const int dc = component->dc_tbl_no, ac = component->ac_tbl_no;
        gr_build_table(scan->dc_tables + dc, info->dc_huff_tbl_ptrs[dc], true);
        gr_build_table(scan->ac_tables + ac, info->ac_huff_tbl_ptrs[ac], false);
        scan->dc[b] = scan->dc_tables + dc;
        scan->ac[b] = scan->ac_tables + ac;
        scan->needs_ac[b] = component->component_needed && GR_DECODED_EDGE(component) > 1;
    }
    const JDIMENSION mcu_width =
        GR_LEAST_DECODED_EDGE(info) * (info->comps_in_scan == 1 ? 1 : info->max_h_samp_factor);
    scan->first_column = left / mcu_width;
    scan->end_column = (left + info->output_width + mcu_width - 1) / mcu_width;
    scan->column = scan->restarts = scan->padded_restarts = 0;
    scan->mcus_left = (size_t)info->MCUs_per_row * info->MCU_rows_in_scan;
    scan->escape = escape;
    scan->plain = memory->plain.data;
    scan->coded = info->src->next_input_byte;
    scan->coded_end = scan->coded + info->src->bytes_in_buffer;
    start_interval(info, scan);

    info->client_data = scan;
    ((entropy_methods *)info->entropy)->decode_mcu = read_mcu_portably;
#ifdef GR_X86_VECTORS
    if (gr_vectors)
        ((entropy_methods *)info->entropy)->decode_mcu = read_mcu_bmi2;
#endif
    return true;
}
