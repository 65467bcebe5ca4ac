#include "huffman_tables.h"

#include <string.h>

#define EXCESS_BITS (16 - GR_PEEK_BITS)

static const gr_step long_step = {.bits_and_run = EXCESS_BITS, .advance = GR_LONG_CODE};
static const gr_step unknown_step = {.bits_and_run = 16, .advance = GR_UNKNOWN_CODE};

static gr_step single_step(const gr_table *table, unsigned length, unsigned symbol)
{
    const unsigned zeros = symbol >> 4, size = symbol & 15;
    const unsigned advance = size || zeros == 15 || table->is_dc ? zeros + 1 : GR_END_OF_BLOCK;
    return (gr_step){(uint8_t)(length + size), 0, (uint8_t)size, (uint8_t)advance};
}

static unsigned code_length(gr_step single)
{
    return single.bits_and_run - single.last_size;
}

/* Compilers copy whole words with vectors, and the fields of a struct one by one. */
static uint32_t word_of(gr_step step)
{
    uint32_t word;
    memcpy(&word, &step, sizeof word);
    return word;
}

static void fill(gr_step *entries, size_t count, gr_step step)
{
    const uint32_t word = word_of(step);
    for (size_t i = 0; i < count; i++)
        memcpy(entries + i, &word, sizeof word);
}

/* Enters the codes whose first `ones` bits are set, as if those bits had been taken already.
 * Returns how many entries they fill. */
static size_t fill_codes(const gr_table *table, gr_step *entries, unsigned ones)
{
    size_t filled = 0;
    for (unsigned length = ones + 1; length <= GR_PEEK_BITS + ones; length++) {
        const size_t count = GR_PEEK_ENTRIES >> (length - ones);
        const int32_t least = ((1 << ones) - 1) << (length - ones);
        const int32_t first = table->limit[length] - table->counts[length];
        for (int32_t code = first > least ? first : least; code < table->limit[length]; code++) {
            const unsigned symbol = table->symbols[code + table->offset[length]];
            fill(entries + filled, count, single_step(table, length - ones, symbol));
            filled += count;
        }
    }
    return filled;
}

static void build_singles(gr_table *table)
{
    for (int length = 1, code = 0, number = 0; length <= 16; length++, code <<= 1) {
        table->offset[length] = number - code;
        number += table->counts[length];
        table->limit[length] = code += table->counts[length];
    }
    size_t filled = fill_codes(table, table->steps[GR_SINGLES], 0);
    const size_t rest = GR_PEEK_ENTRIES - filled;
    const bool two_steps = !table->is_dc && rest << EXCESS_BITS <= GR_PEEK_ENTRIES;
    fill(table->steps[GR_SINGLES] + filled, rest, two_steps ? long_step : unknown_step);
    if (two_steps) {
        filled = fill_codes(table, table->steps[GR_LONG_CODES], EXCESS_BITS);
        fill(table->steps[GR_LONG_CODES] + filled, GR_PEEK_ENTRIES - filled, unknown_step);
    }
}

static gr_step pair_step(gr_step first, gr_step last)
{
    const int advance = first.advance + last.advance;
    return (gr_step){(uint8_t)(first.bits_and_run + last.bits_and_run + 64 * (first.advance - 1)),
                     0, last.last_size,
                     (uint8_t)(advance < GR_END_OF_BLOCK ? advance : GR_END_OF_BLOCK)};
}

/* Pairs `first` with what follows it, in the `entries` that start with its code. */
static void add_pairs(const gr_table *table, gr_step first, gr_step *entries)
{
    const unsigned bits = first.bits_and_run, values = 1u << first.last_size;
    uint32_t pairs[GR_PEEK_ENTRIES / 4];
    size_t count = 0;
    /* Only the second symbol's code has to be among the bits peeked at, not its value. */
    for (; count < (size_t)GR_PEEK_ENTRIES >> bits; count++) {
        const gr_step last = table->steps[GR_SINGLES][count << bits];
        if (last.advance >= GR_LONG_CODE || bits + code_length(last) > GR_PEEK_BITS)
            break;
        pairs[count] = word_of(pair_step(first, last));
    }
    for (unsigned raw = 0; raw < values; raw++, entries += GR_PEEK_ENTRIES >> bits) {
        const int8_t value = (int8_t)gr_value_at(raw, 0, first.last_size);
        for (size_t i = 0; i < count; i++) {
            const uint32_t word = pairs[i] | word_of((gr_step){.first_value = value});
            memcpy(entries + i, &word, sizeof word);
        }
    }
}

static void build_pairs(gr_table *table)
{
    memcpy(table->steps[GR_PAIRS], table->steps[GR_SINGLES], sizeof table->steps[GR_PAIRS]);
    for (size_t i = 0; i < GR_PEEK_ENTRIES && table->steps[GR_SINGLES][i].advance < GR_LONG_CODE;) {
        const gr_step first = table->steps[GR_SINGLES][i];
        if (first.bits_and_run < GR_PEEK_BITS && first.last_size < 8 &&
            first.advance <= DCTSIZE2 - GR_PAIRS_END)
            add_pairs(table, first, table->steps[GR_PAIRS] + i);
        i += GR_PEEK_ENTRIES >> code_length(first);
    }
}

static size_t symbol_count(const JHUFF_TBL *source)
{
    size_t count = 0;
    for (int length = 1; length <= 16; length++)
        count += source->bits[length];
    return count;
}

bool gr_is_valid_table(const JHUFF_TBL *source, bool is_dc)
{
    /* The codes have to fit, and to leave out the one that is all ones. */
    size_t taken = 0;
    for (int length = 1; length <= 16; length++)
        taken += (size_t)source->bits[length] << (16 - length);
    const size_t count = symbol_count(source);
    bool is_valid = taken < 1 << 16 && count <= 256;
    for (size_t n = 0; is_dc && is_valid && n < count; n++)
        is_valid = source->huffval[n] <= 15;
    return is_valid;
}

static bool is_built_from(const gr_table *table, const JHUFF_TBL *source)
{
    return table->built && !memcmp(table->counts + 1, source->bits + 1, 16) &&
           !memcmp(table->symbols, source->huffval, symbol_count(source));
}

void gr_build_table(gr_table *table, const JHUFF_TBL *source, bool is_dc)
{
    if (is_built_from(table, source))
        return;
    memcpy(table->counts + 1, source->bits + 1, 16);
    memcpy(table->symbols, source->huffval, symbol_count(source));
    table->is_dc = is_dc;
    build_singles(table);
    if (!is_dc)
        build_pairs(table);
    table->built = true;
}

gr_step gr_long_step(const gr_table *table, uint64_t window)
{
    /* Counting, where a search would stop at a place that no branch predictor can guess. */
    unsigned length = GR_PEEK_BITS + 1;
    for (unsigned shorter = GR_PEEK_BITS + 1; shorter <= 16; shorter++)
        length += (int32_t)(window >> (64 - shorter)) >= table->limit[shorter];
    if (length > 16)
        return unknown_step;
    const int32_t code = (int32_t)(window >> (64 - length));
    return single_step(table, length, table->symbols[code + table->offset[length]]);
}
