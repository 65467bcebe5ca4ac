/* A stream that is being inflated, and reading its tokens one after another. */
#ifndef GR_INFLATE_STREAM_H
#define GR_INFLATE_STREAM_H

#include "codes.h"

#define GR_PIECE 32 /* bytes that are copied at once */

typedef struct {
    const uint8_t *data;
    size_t bit, end_bit;
    uint8_t *start, *out, *end; /* of the result, which has been made up to `out` */
    size_t window;              /* how far back a match may start */
} gr_stream;

typedef enum { GR_IN_BLOCK, GR_AFTER_BLOCK, GR_BAD_STREAM } gr_stream_state;

/* It may write a piece too much. `from` is not within a piece before `out`. */
GR_INLINE void gr_copy_pieces(uint8_t *out, const uint8_t *from, size_t size)
{
    size_t at = 0;
    do {
        memcpy(out + at, from + at, GR_PIECE);
        at += GR_PIECE;
    } while (at < size);
}

GR_INLINE void gr_copy_close_match(uint8_t *out, size_t length, size_t distance)
{
    const uint8_t *from = out - distance, *end = out + length;
    if (distance == 1) {
        for (const uint8_t byte = *from; out < end; out += GR_PIECE)
            memset(out, byte, GR_PIECE);
        return;
    }
    /* Each copy doubles the repeating pattern, until that is as long as a piece. */
    for (; out < end && distance < GR_PIECE; out += distance, distance *= 2)
        memmove(out, from, GR_PIECE);
    if (out < end)
        gr_copy_pieces(out, from, (size_t)(end - out));
}

GR_INLINE bool gr_put_match(gr_stream *s, size_t length, size_t distance)
{
    const bool starts_inside = distance <= (size_t)(s->out - s->start) && distance <= s->window;
    if (GR_UNLIKELY(!starts_inside || length > (size_t)(s->end - s->out)))
        return false;
    if (distance >= GR_PIECE)
        gr_copy_pieces(s->out, s->out - distance, length);
    else
        gr_copy_close_match(s->out, length, distance);
    s->out += length;
    return true;
}

/* A piece may be read after the literals. */
GR_INLINE bool gr_put_literals(gr_stream *s, const uint8_t *literals, size_t count)
{
    if (GR_UNLIKELY(count > (size_t)(s->end - s->out)))
        return false;
    gr_copy_pieces(s->out, literals, count);
    s->out += count;
    return true;
}

/* `bits` are the stream's next. */
GR_INLINE gr_stream_state gr_inflate_token(gr_stream *s, const gr_codes *codes, uint64_t bits)
{
    const gr_token token = gr_token_of(codes, bits);
    s->bit += token.size;
    if (token.kind == GR_MATCH)
        return gr_put_match(s, token.value, token.distance) ? GR_IN_BLOCK : GR_BAD_STREAM;
    if (token.kind == GR_LITERAL && s->out < s->end) {
        *s->out++ = (uint8_t)token.value;
        return GR_IN_BLOCK;
    }
    return token.kind == GR_BLOCK_END ? GR_AFTER_BLOCK : GR_BAD_STREAM;
}

/* Goes on until it has reached the bit `limit`, which is at most `end_bit`, or the block's end. */
GR_INLINE gr_stream_state gr_inflate_until(gr_stream *stream, const gr_codes *codes, size_t limit)
{
    gr_stream s = *stream; /* which stays in registers */
    gr_stream_state state = GR_IN_BLOCK;
    while (state == GR_IN_BLOCK && s.bit < limit) {
        uint64_t bits = gr_bits_at(s.data, s.bit);
        gr_entry entry = codes->literal_table[gr_lowest(bits, GR_LITERAL_BITS)];
        if (!gr_literal_count(entry) || s.end - s.out < 2 * GR_LOOKUPS) {
            state = gr_inflate_token(&s, codes, bits);
            continue;
        }
        for (int n = 0; n < GR_LOOKUPS && gr_literal_count(entry); n++) {
            gr_write_literals(s.out, entry);
            s.out += gr_literal_count(entry);
            s.bit += gr_literal_bits(entry);
            bits >>= entry & 63;
            entry = codes->literal_table[gr_lowest(bits, GR_LITERAL_BITS)];
        }
    }
    *stream = s;
    return state;
}

#endif
