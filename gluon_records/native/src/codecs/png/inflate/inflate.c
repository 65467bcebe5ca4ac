/* The stream's frame and its blocks. The same code is compiled for each kind of processor. */
#include "inflate.h"

#include "../../../io/crc.h"
#include "../../../platform/processor.h"
#include "lanes.h"

#define HEADER_SIZE 2
#define TRAILER_SIZE 4
#define SHORTEST_LANE 512 /* in bits, as the next is */
#define USUAL_BLOCK (1 << 16)

_Static_assert(GR_PIECE <= GR_INFLATE_SLACK, "a copy may go a piece too far");

enum { STORED, FIXED_CODES, OWN_CODES };

typedef struct {
    gr_codes codes;
    gr_lane_notes notes[GR_LANES];
} inflater;

const size_t gr_inflater_size = sizeof(inflater);

static size_t least(size_t one, size_t other)
{
    return one < other ? one : other;
}

/* 0 unless the header is that of deflated data without a dictionary. */
static size_t window_of(const uint8_t *header)
{
    const unsigned method = header[0] & 15, window_bits = 8 + (header[0] >> 4);
    const bool is_intact = (header[0] << 8 | header[1]) % 31 == 0, has_dictionary = header[1] & 32;
    const bool is_valid = is_intact && method == 8 && window_bits <= 15 && !has_dictionary;
    return is_valid ? (size_t)1 << window_bits : 0;
}

static bool copy_stored_block(gr_stream *s)
{
    const size_t first = (s->bit + 7) / 8 + 4, end = s->end_bit / 8;
    if (first > end)
        return false;
    const uint64_t sizes = gr_bits_at(s->data, 8 * (first - 4));
    const size_t size = gr_lowest(sizes, 16);
    if (size != gr_lowest(~sizes >> 16, 16) || size > end - first)
        return false;
    s->bit = 8 * (first + size);
    return gr_put_literals(s, s->data + first, size);
}

/* Lanes past the block's end are wasted, and only reading finds that end. So they are to cover what
 * the block would have left if it were as long as the one before, or else a little more. */
static size_t span_for(size_t done, size_t expected, size_t available)
{
    const size_t rest = done < expected ? expected - done : 0;
    const size_t wanted = rest > done / 8 ? rest : done / 8;
    const size_t span = least(least(wanted, available) / GR_LANES, GR_LONGEST_LANE);
    return span / 8 * 8; /* noise has codes of 8 bits, which would never fall into step */
}

/* `expected` is the size of the block before, in bits. */
GR_INLINE bool inflate_block(gr_stream *s, inflater *own, size_t expected)
{
    const size_t first_bit = s->bit;
    gr_stream_state state = GR_IN_BLOCK;
    while (state == GR_IN_BLOCK && s->bit < s->end_bit) {
        const size_t available = s->end_bit - s->bit;
        const size_t span = span_for(s->bit - first_bit, expected, available);
        const bool suits_lanes = own->codes.favour_literals;
        if (suits_lanes && span >= SHORTEST_LANE)
            state = gr_inflate_in_lanes(s, &own->codes, span, own->notes);
        else {
            const size_t stretch = suits_lanes ? least(SHORTEST_LANE, available) : available;
            state = gr_inflate_until(s, &own->codes, s->bit + stretch);
        }
    }
    return state == GR_AFTER_BLOCK;
}

static bool prepare_codes(gr_stream *s, unsigned type, gr_codes *codes)
{
    if (type != FIXED_CODES)
        return type == OWN_CODES && gr_read_codes(s->data, &s->bit, s->end_bit, codes);
    gr_use_fixed_codes(codes);
    return true;
}

GR_INLINE bool inflate_blocks(gr_stream *s, inflater *own)
{
    size_t expected = USUAL_BLOCK;
    own->codes.are_fixed = false;
    while (s->bit < s->end_bit) {
        const size_t first_bit = s->bit;
        const uint64_t header = gr_bits_at(s->data, s->bit);
        const unsigned is_last = gr_lowest(header, 1), type = gr_lowest(header >> 1, 2);
        s->bit += 3;
        const bool is_intact = type == STORED ? copy_stored_block(s)
                                              : prepare_codes(s, type, &own->codes) &&
                                                    inflate_block(s, own, expected);
        if (!is_intact || is_last)
            return is_intact;
        if (type == OWN_CODES)
            expected = s->bit - first_bit;
    }
    return false;
}

GR_INLINE bool inflate_stream(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size,
                              inflater *own)
{
    if (in_size < HEADER_SIZE + TRAILER_SIZE || in_size > SIZE_MAX / 16)
        return false;
    const size_t end = in_size - TRAILER_SIZE;
    gr_stream s = {in, 8 * HEADER_SIZE, 8 * end, out, out, out + out_size, window_of(in)};
    if (!s.window || !inflate_blocks(&s, own))
        return false;
    const bool both_have_ended = (s.bit + 7) / 8 == end && s.out == s.end;
    return both_have_ended && gr_adler32(out, out_size) == gr_load_big_endian(in + end) >> 32;
}

bool gr_inflate(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size, void *memory)
{
    return inflate_stream(in, in_size, out, out_size, memory);
}

#ifdef GR_X86_64
GR_TARGET("avx2,bmi,bmi2")
bool gr_inflate_avx2(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size, void *memory)
{
    return inflate_stream(in, in_size, out, out_size, memory);
}
#endif
