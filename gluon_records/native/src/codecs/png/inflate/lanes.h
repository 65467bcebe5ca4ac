/* Reading a block of mostly literals, as in a photograph, in four places at once.
 *
 * Each look-up needs the result of the one before, so a single reader mostly waits. Four lanes
 * therefore start at even distances, each guessing that a token begins there, and note what they
 * read. A wrong guess falls into step within a few tokens. A lane's notes are used only from a
 * token that begins at the very bit which the stream has reached. After that the two cannot differ.
 */
#ifndef GR_INFLATE_LANES_H
#define GR_INFLATE_LANES_H

#include "stream.h"

#define GR_LANES 4
#define GR_LONGEST_LANE 32768 /* in bits, and so also in literals */
#define GR_LANE_MATCHES 2048
#define GR_MOST_STRAY_TOKENS 256 /* after which a lane is taken never to fall into step */

typedef struct {
    uint16_t position; /* how many of the lane's literals come before it */
    uint16_t length, distance;
} gr_match;

typedef struct {
    size_t first_bit, end_bit, literal_count, match_count;
    gr_match matches[GR_LANE_MATCHES];
    uint8_t literals[GR_LONGEST_LANE + 2 * GR_PIECE];
} gr_lane_notes;

typedef struct {
    size_t bit, limit; /* it has stopped once the one is not below the other */
    uint8_t *literal;  /* the next one's place in its notes */
} gr_lane;

/* For a token that is no literal with a short code. The block's end is left to the stream. */
GR_INLINE void gr_note_token(gr_lane *lane, gr_lane_notes *notes, const uint8_t *data,
                             const gr_codes *codes)
{
    const gr_token token = gr_token_of(codes, gr_bits_at(data, lane->bit));
    if (token.kind == GR_MATCH && notes->match_count < GR_LANE_MATCHES) {
        const uint16_t position = (uint16_t)(lane->literal - notes->literals);
        notes->matches[notes->match_count++] =
            (gr_match){position, (uint16_t)token.value, (uint16_t)token.distance};
    } else if (token.kind == GR_LITERAL)
        *lane->literal++ = (uint8_t)token.value;
    else {
        lane->limit = 0;
        return;
    }
    lane->bit += token.size;
}

/* Each lane's next entries, in turn and without a branch. Only literals consume any bits, so after
 * another token all entries are that one's. */
GR_INLINE void gr_look_up(const gr_lane *lanes, const uint8_t *data, const gr_codes *codes,
                          gr_entry entries[GR_LANES][GR_LOOKUPS])
{
    uint64_t bits[GR_LANES];
    for (size_t k = 0; k < GR_LANES; k++)
        bits[k] = gr_bits_at(data, lanes[k].bit);
    for (size_t n = 0; n < GR_LOOKUPS; n++)
        for (size_t k = 0; k < GR_LANES; k++) {
            entries[k][n] = codes->literal_table[gr_lowest(bits[k], GR_LITERAL_BITS)];
            bits[k] >>= entries[k][n] & 63;
        }
}

/* Takes a lane past those entries' literals, and any other token. False if it has stopped. */
GR_INLINE bool gr_advance_lane(gr_lane *lane, const gr_entry *entries, gr_lane_notes *notes,
                               const uint8_t *data, const gr_codes *codes)
{
    if (GR_UNLIKELY(lane->bit >= lane->limit))
        return false;
    gr_entry sum = 0;
    for (size_t n = 0; n < GR_LOOKUPS; n++) {
        gr_write_literals(lane->literal + gr_literal_count(sum), entries[n]);
        sum += entries[n];
    }
    lane->bit += gr_literal_bits(sum);
    lane->literal += gr_literal_count(sum);
    if (GR_UNLIKELY(!gr_literal_count(entries[GR_LOOKUPS - 1])))
        gr_note_token(lane, notes, data, codes);
    return true;
}

GR_INLINE void gr_run_lanes(const gr_stream *s, const gr_codes *codes, size_t span,
                            gr_lane_notes *notes)
{
    const uint8_t *data = s->data;
    gr_lane lanes[GR_LANES];
    for (size_t k = 0; k < GR_LANES; k++) {
        notes[k].first_bit = s->bit + k * span;
        notes[k].match_count = 0;
        lanes[k] = (gr_lane){notes[k].first_bit, notes[k].first_bit + span, notes[k].literals};
    }
    for (bool any_runs = true; any_runs;) {
        gr_entry entries[GR_LANES][GR_LOOKUPS];
        gr_look_up(lanes, data, codes, entries);
        /* Written out, so that the lanes stay in registers. */
        any_runs = gr_advance_lane(lanes, entries[0], notes, data, codes);
        any_runs |= gr_advance_lane(lanes + 1, entries[1], notes + 1, data, codes);
        any_runs |= gr_advance_lane(lanes + 2, entries[2], notes + 2, data, codes);
        any_runs |= gr_advance_lane(lanes + 3, entries[3], notes + 3, data, codes);
    }
    for (size_t k = 0; k < GR_LANES; k++) {
        notes[k].end_bit = lanes[k].bit;
        notes[k].literal_count = (size_t)(lanes[k].literal - notes[k].literals);
    }
}

/* Puts a lane's notes into the stream, from that literal and that match on. */
GR_INLINE bool gr_put_notes(gr_stream *stream, const gr_lane_notes *notes, size_t literal,
                            size_t first_match)
{
    gr_stream s = *stream; /* which stays in registers */
    for (size_t n = first_match; n < notes->match_count; n++) {
        const gr_match match = notes->matches[n];
        if (!gr_put_literals(&s, notes->literals + literal, match.position - literal) ||
            !gr_put_match(&s, match.length, match.distance))
            return false;
        literal = match.position;
    }
    s.bit = notes->end_bit;
    *stream = s;
    return gr_put_literals(stream, notes->literals + literal, notes->literal_count - literal);
}

/* Reads the lane's first tokens again, or the stream's next, whichever is behind, until they meet.
 * If they never do, the notes are not used. */
GR_INLINE gr_stream_state gr_join_lane(gr_stream *s, const gr_codes *codes,
                                       const gr_lane_notes *notes)
{
    size_t bit = notes->first_bit, literals = 0, matches = 0;
    gr_stream_state state = gr_inflate_until(s, codes, bit);
    while (state == GR_IN_BLOCK && s->bit < notes->end_bit &&
           literals + matches < GR_MOST_STRAY_TOKENS) {
        if (bit == s->bit)
            return gr_put_notes(s, notes, literals, matches) ? GR_IN_BLOCK : GR_BAD_STREAM;
        if (bit > s->bit) {
            state = gr_inflate_token(s, codes, gr_bits_at(s->data, s->bit));
            continue;
        }
        const gr_token token = gr_token_of(codes, gr_bits_at(s->data, bit));
        bit += token.size;
        literals += token.kind == GR_LITERAL;
        matches += token.kind != GR_LITERAL;
    }
    return state;
}

/* Inflates GR_LANES stretches of `span` bits, which the stream has, or up to the block's end. */
GR_INLINE gr_stream_state gr_inflate_in_lanes(gr_stream *s, const gr_codes *codes, size_t span,
                                              gr_lane_notes *notes)
{
    const size_t limit = s->bit + GR_LANES * span;
    gr_stream_state state = GR_IN_BLOCK;
    gr_run_lanes(s, codes, span, notes);
    for (size_t k = 0; k < GR_LANES && state == GR_IN_BLOCK; k++)
        state = gr_join_lane(s, codes, notes + k);
    return state == GR_IN_BLOCK ? gr_inflate_until(s, codes, limit) : state;
}

#endif
