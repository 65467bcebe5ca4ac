#include "codes.h"

#define ALL_CODES (1 << GR_LONGEST_CODE) /* a code of length n takes 1 / 2^n of these */
#define FIXED_DISTANCE_SYMBOLS 32

/* The code in which a block gives the lengths of its other two. */
#define LENGTH_CODE_SYMBOLS 19
#define LENGTH_CODE_BITS 7
enum { REPEAT_LAST = 16, FEW_ZEROS, MANY_ZEROS };

const gr_span_of_values gr_lengths[] = {
    {3, 0},  {4, 0},  {5, 0},  {6, 0},   {7, 0},   {8, 0},   {9, 0},   {10, 0},  {11, 1}, {13, 1},
    {15, 1}, {17, 1}, {19, 2}, {23, 2},  {27, 2},  {31, 2},  {35, 3},  {43, 3},  {51, 3}, {59, 3},
    {67, 4}, {83, 4}, {99, 4}, {115, 4}, {131, 5}, {163, 5}, {195, 5}, {227, 5}, {258, 0}};
const gr_span_of_values gr_distances[] = {
    {1, 0},     {2, 0},     {3, 0},     {4, 0},      {5, 1},      {7, 1},
    {9, 2},     {13, 2},    {17, 3},    {25, 3},     {33, 4},     {49, 4},
    {65, 5},    {97, 5},    {129, 6},   {193, 6},    {257, 7},    {385, 7},
    {513, 8},   {769, 8},   {1025, 9},  {1537, 9},   {2049, 10},  {3073, 10},
    {4097, 11}, {6145, 11}, {8193, 12}, {12289, 12}, {16385, 13}, {24577, 13}};

static gr_entry entry_of(const gr_code *code, unsigned symbol, unsigned length)
{
    return symbol < code->literal_end ? gr_literal_entry(symbol, length)
                                      : gr_symbol_entry(symbol, length);
}

gr_entry gr_search_code(const gr_code *code, uint64_t bits)
{
    const uint16_t *symbols = code->symbols;
    unsigned rank = 0; /* among the codes of this length, and the starts of longer ones */
    for (unsigned length = 1; length <= GR_LONGEST_CODE; length++, bits >>= 1) {
        rank = 2 * rank + gr_lowest(bits, 1);
        if (rank < code->counts[length])
            return entry_of(code, symbols[rank], length);
        rank -= code->counts[length];
        symbols += code->counts[length];
    }
    return 0;
}

/* How many of ALL_CODES some codes take, by the number of each length. */
static size_t share_of(const uint16_t *counts)
{
    size_t share = 0;
    for (size_t length = 1; length <= GR_LONGEST_CODE; length++)
        share += (size_t)counts[length] << (GR_LONGEST_CODE - length);
    return share;
}

/* Neighbours often have one length, so two tallies keep an addition from waiting for the last. */
static void count_lengths(const uint8_t *lengths, size_t count, uint16_t *counts)
{
    unsigned tallies[2][GR_LONGEST_CODE + 1] = {{0}};
    for (size_t symbol = 0; symbol < count; symbol++)
        tallies[symbol % 2][lengths[symbol]]++;
    for (size_t length = 0; length <= GR_LONGEST_CODE; length++)
        counts[length] = (uint16_t)(tallies[0][length] + tallies[1][length]);
}

/* False unless all codes are used. A code may also be empty, or have one symbol of one bit. */
static bool define_code(const uint8_t *lengths, size_t count, unsigned literal_end, gr_code *code)
{
    unsigned places[GR_LONGEST_CODE + 1] = {0};
    code->literal_end = literal_end;
    count_lengths(lengths, count, code->counts);
    for (size_t length = 1; length < GR_LONGEST_CODE; length++)
        places[length + 1] = places[length] + code->counts[length];
    for (size_t symbol = 0; symbol < count; symbol++)
        if (lengths[symbol])
            code->symbols[places[lengths[symbol]]++] = (uint16_t)symbol;
    const size_t share = share_of(code->counts);
    return share == ALL_CODES || !share || (share == ALL_CODES / 2 && code->counts[1]);
}

_Static_assert(GR_LITERAL_BITS <= 12, "`reversed` takes the codes of a table");

/* A code's highest bit comes first in the stream, and so is the lowest of a look-up. */
static unsigned reversed(unsigned word, unsigned length)
{
    static const uint8_t nibbles[] = {0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15};
    const unsigned twelve =
        nibbles[word & 15] << 8 | nibbles[word >> 4 & 15] << 4 | nibbles[word >> 8];
    return twelve >> (12 - length);
}

/* The literals that a table has so far, in the order of their codes. */
typedef struct {
    uint32_t words[GR_END_OF_BLOCK];
    gr_entry entries[GR_END_OF_BLOCK];
    size_t ends[GR_LITERAL_BITS + 1]; /* how many have at most that length */
} literal_list;

/* Enters each pair of literals whose codes have that length together. */
static void add_pairs(const literal_list *list, unsigned total, gr_entry *table)
{
    for (unsigned length = 1; length < total; length++) {
        const size_t first_start = list->ends[length - 1], first_end = list->ends[length];
        const size_t start = list->ends[total - length - 1], end = list->ends[total - length];
        for (size_t second = start; first_start < first_end && second < end; second++) {
            const gr_entry own = list->entries[second];
            const gr_entry added = (own & 0xFFFF) | gr_symbol_of(own) << 24;
            gr_entry *after_first = table + (list->words[second] << length);
            for (size_t first = first_start; first < first_end; first++)
                after_first[list->words[first]] = list->entries[first] + added;
        }
    }
}

/* The table for one more bit is the last one twice, and the codes of that length. */
static void fill_table(const gr_code *code, unsigned table_bits, gr_entry *table)
{
    const uint16_t *symbol = code->symbols;
    literal_list list;
    size_t listed = list.ends[0] = 0;
    table[0] = 0;
    for (unsigned length = 1, word = 0; length <= table_bits; length++, word *= 2) {
        const size_t half = (size_t)1 << (length - 1);
        memcpy(table + half, table, half * sizeof *table);
        for (const uint16_t *end = symbol + code->counts[length]; symbol < end; symbol++) {
            const unsigned place = reversed(word++, length);
            table[place] = entry_of(code, *symbol, length);
            if (*symbol < code->literal_end) {
                list.words[listed] = place;
                list.entries[listed++] = table[place];
            }
        }
        list.ends[length] = listed;
        if (listed)
            add_pairs(&list, length, table);
    }
}

/* `lengths` has those of the distances after those of the literals. */
static bool define_both(const uint8_t *lengths, size_t literal_count, size_t distance_count,
                        gr_codes *codes)
{
    if (!define_code(lengths, literal_count, GR_END_OF_BLOCK, &codes->literals) ||
        !define_code(lengths + literal_count, distance_count, 0, &codes->distances))
        return false;
    uint16_t of_matches[GR_LONGEST_CODE + 1];
    count_lengths(lengths + GR_END_OF_BLOCK, literal_count - GR_END_OF_BLOCK, of_matches);
    codes->favour_literals = share_of(of_matches) <= ALL_CODES / 2;
    memcpy(codes->literal_lengths, lengths, GR_END_OF_BLOCK);
    fill_table(&codes->literals, GR_LITERAL_BITS, codes->literal_table);
    fill_table(&codes->distances, GR_DISTANCE_BITS, codes->distance_table);
    return true;
}

void gr_use_fixed_codes(gr_codes *codes)
{
    uint8_t lengths[GR_MOST_SYMBOLS + FIXED_DISTANCE_SYMBOLS];
    if (codes->are_fixed)
        return;
    memset(lengths, 8, GR_MOST_SYMBOLS);
    memset(lengths + 144, 9, 256 - 144);
    memset(lengths + 256, 7, 280 - 256);
    memset(lengths + GR_MOST_SYMBOLS, 5, FIXED_DISTANCE_SYMBOLS);
    codes->are_fixed = define_both(lengths, GR_MOST_SYMBOLS, FIXED_DISTANCE_SYMBOLS, codes);
}

typedef struct {
    const uint8_t *data;
    size_t bit, end_bit;
} header_reader;

/* Past the end there are zeros, and the reader stays past it. */
static unsigned peek(const header_reader *reader, unsigned count)
{
    const bool has_ended = reader->bit > reader->end_bit;
    return has_ended ? 0 : gr_lowest(gr_bits_at(reader->data, reader->bit), count);
}

static unsigned take(header_reader *reader, unsigned count)
{
    const unsigned number = peek(reader, count);
    reader->bit += count;
    return number;
}

static bool read_length_code(header_reader *reader, gr_entry *table)
{
    static const uint8_t order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5,
                                    11, 4, 12, 3, 13, 2, 14, 1, 15};
    uint8_t lengths[LENGTH_CODE_SYMBOLS] = {0};
    gr_code code;
    const size_t count = 4 + take(reader, 4);
    for (size_t n = 0; n < count; n++)
        lengths[order[n]] = (uint8_t)take(reader, 3);
    if (!define_code(lengths, LENGTH_CODE_SYMBOLS, 0, &code) || share_of(code.counts) != ALL_CODES)
        return false;
    fill_table(&code, LENGTH_CODE_BITS, table);
    return true;
}

static bool read_lengths(header_reader *reader, uint8_t *lengths, size_t count)
{
    gr_entry table[1 << LENGTH_CODE_BITS];
    if (!read_length_code(reader, table))
        return false;
    for (size_t done = 0; done < count;) {
        const gr_entry entry = table[peek(reader, LENGTH_CODE_BITS)];
        const unsigned symbol = gr_symbol_of(entry);
        reader->bit += gr_symbol_bits(entry);
        if (symbol < REPEAT_LAST) {
            lengths[done++] = (uint8_t)symbol;
            continue;
        }
        const size_t run = symbol == REPEAT_LAST ? 3 + take(reader, 2)
                           : symbol == FEW_ZEROS ? 3 + take(reader, 3)
                                                 : 11 + take(reader, 7);
        if (run > count - done || (symbol == REPEAT_LAST && !done))
            return false;
        memset(lengths + done, symbol == REPEAT_LAST ? lengths[done - 1] : 0, run);
        done += run;
    }
    return reader->bit <= reader->end_bit;
}

bool gr_read_codes(const uint8_t *data, size_t *bit, size_t end_bit, gr_codes *codes)
{
    header_reader reader = {data, *bit, end_bit};
    uint8_t lengths[GR_MOST_SYMBOLS + FIXED_DISTANCE_SYMBOLS];
    const size_t length_count = take(&reader, 5), distance_count = 1 + take(&reader, 5);
    const size_t literal_count = GR_END_OF_BLOCK + 1 + length_count;
    if (length_count > GR_LENGTH_SYMBOLS || distance_count > GR_DISTANCE_SYMBOLS ||
        !read_lengths(&reader, lengths, literal_count + distance_count))
        return false;
    *bit = reader.bit;
    codes->are_fixed = false;
    return lengths[GR_END_OF_BLOCK] && define_both(lengths, literal_count, distance_count, codes);
}
