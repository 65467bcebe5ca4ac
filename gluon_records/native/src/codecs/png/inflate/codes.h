/* The Huffman codes of a deflated block, and reading one symbol with them. See RFC 1951. */
#ifndef GR_INFLATE_CODES_H
#define GR_INFLATE_CODES_H

#include "../../../buffers.h"
#include "../../../platform/compiler.h"

#define GR_LONGEST_CODE 15
#define GR_MOST_SYMBOLS 288
#define GR_END_OF_BLOCK 256 /* the symbols below it are literals, and those above it lengths */
#define GR_LENGTH_SYMBOLS 29
#define GR_DISTANCE_SYMBOLS 30

/* The bits of one look-up. Longer codes are searched for. */
#define GR_LITERAL_BITS 12
#define GR_DISTANCE_BITS 9
#define GR_LOOKUPS 4 /* of literals, that the bits of one peek suffice for */

/* What a look-up finds: one or two literals, or another symbol. It is 0 for a longer code, and for
 * none. The lower two bytes of a sum of entries count the bits and the literals.
 *
 *     byte        0              1              2               3
 *     literals    their bits     how many       the first       any second
 *     another     0              0              its low byte    its bits       */
typedef uint32_t gr_entry;

GR_INLINE gr_entry gr_literal_entry(unsigned literal, unsigned length)
{
    return literal << 16 | 1 << 8 | length;
}

GR_INLINE gr_entry gr_symbol_entry(unsigned symbol, unsigned length)
{
    return length << 24 | (symbol & 0xFF) << 16;
}

GR_INLINE unsigned gr_literal_bits(gr_entry entry)
{
    return entry & 0xFF;
}

GR_INLINE unsigned gr_literal_count(gr_entry entry)
{
    return entry >> 8 & 0xFF;
}

/* The first literal, or the other symbol. A length's is counted from GR_END_OF_BLOCK. */
GR_INLINE unsigned gr_symbol_of(gr_entry entry)
{
    return entry >> 16 & 0xFF;
}

GR_INLINE unsigned gr_symbol_bits(gr_entry entry)
{
    return entry >> 24;
}

/* Writes two bytes, however many literals the entry has. */
GR_INLINE void gr_write_literals(uint8_t *out, gr_entry entry)
{
    gr_store_little_endian(out, (uint16_t)(entry >> 16));
}

typedef struct {
    uint16_t counts[GR_LONGEST_CODE + 1]; /* of the codes of each length */
    uint16_t symbols[GR_MOST_SYMBOLS];    /* in the order of their codes */
    unsigned literal_end;                 /* the symbols below it are literals */
} gr_code;

typedef struct {
    gr_entry literal_table[1 << GR_LITERAL_BITS], distance_table[1 << GR_DISTANCE_BITS];
    gr_code literals, distances;
    uint8_t literal_lengths[GR_END_OF_BLOCK];
    bool are_fixed;
    bool favour_literals; /* whether matches are rare, to judge by the lengths of the codes */
} gr_codes;

/* The next 57 bits or more. The first is the lowest. */
GR_INLINE uint64_t gr_bits_at(const uint8_t *data, size_t bit)
{
    return gr_load_little_endian(data + bit / 8) >> bit % 8;
}

GR_INLINE unsigned gr_lowest(uint64_t bits, unsigned count)
{
    return (unsigned)bits & ((1u << count) - 1);
}

void gr_use_fixed_codes(gr_codes *codes);
/* Reads a block's own codes at `bit`, and moves that past them. False unless zlib would accept
 * them. */
bool gr_read_codes(const uint8_t *data, size_t *bit, size_t end_bit, gr_codes *codes);

/* The entry for a code of any length, or 0 if the bits are none. */
gr_entry gr_search_code(const gr_code *code, uint64_t bits);

typedef enum { GR_LITERAL, GR_MATCH, GR_BLOCK_END, GR_NO_TOKEN } gr_token_kind;

/* A symbol with all that belongs to it. */
typedef struct {
    gr_token_kind kind;
    unsigned size;            /* in bits */
    unsigned value, distance; /* the literal, or the match's length; and how far back that starts */
} gr_token;

/* A length or a distance is `least` and the number in the next `extra_bits`. */
typedef struct {
    uint16_t least, extra_bits;
} gr_span_of_values;

extern const gr_span_of_values gr_lengths[GR_LENGTH_SYMBOLS], gr_distances[GR_DISTANCE_SYMBOLS];

/* Reads the extra bits after a token's first `size`. */
GR_INLINE unsigned gr_read_value(gr_span_of_values span, uint64_t bits, unsigned *size)
{
    const unsigned extra = gr_lowest(bits >> *size, span.extra_bits);
    *size += span.extra_bits;
    return span.least + extra;
}

GR_INLINE gr_token gr_token_of(const gr_codes *codes, uint64_t bits)
{
    const gr_token none = {.kind = GR_NO_TOKEN};
    gr_entry entry = codes->literal_table[gr_lowest(bits, GR_LITERAL_BITS)];
    if (GR_UNLIKELY(!entry) && !(entry = gr_search_code(&codes->literals, bits)))
        return none;
    const unsigned symbol = gr_symbol_of(entry);
    if (gr_literal_count(entry))
        return (gr_token){GR_LITERAL, codes->literal_lengths[symbol], symbol, 0};
    unsigned size = gr_symbol_bits(entry);
    if (!symbol || symbol > GR_LENGTH_SYMBOLS)
        return symbol ? none : (gr_token){.kind = GR_BLOCK_END, .size = size};
    const unsigned length = gr_read_value(gr_lengths[symbol - 1], bits, &size);
    entry = codes->distance_table[gr_lowest(bits >> size, GR_DISTANCE_BITS)];
    if (GR_UNLIKELY(!entry) && !(entry = gr_search_code(&codes->distances, bits >> size)))
        return none;
    if (gr_symbol_of(entry) >= GR_DISTANCE_SYMBOLS)
        return none;
    size += gr_symbol_bits(entry);
    const unsigned distance = gr_read_value(gr_distances[gr_symbol_of(entry)], bits, &size);
    return (gr_token){GR_MATCH, size, length, distance};
}

#endif
