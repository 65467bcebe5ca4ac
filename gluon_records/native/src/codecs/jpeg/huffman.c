#include "huffman.h"

#include "../../kernels/kernels.h"

/* The top `count` of `bits` are unread; those below them repeat what is at `next`, or are 0. */
typedef struct {
    uint64_t bits;
    const uint8_t *next;
    unsigned count; /* modulo 64, so that a step's run need not be masked off */
} bit_stream;

/* Leaves at least 56 bits. A step takes at most 31, so the next peek need not wait for this. */
GR_INLINE void refill(bit_stream *s)
{
    s->bits |= gr_load_big_endian(s->next) >> s->count % 64;
    s->next += ~s->count % 64 / 8;
    s->count |= 56;
}

GR_INLINE size_t peek_and_refill(bit_stream *s)
{
    const size_t index = (size_t)(s->bits >> (64 - GR_PEEK_BITS));
    refill(s);
    return index;
}

GR_INLINE void consume(bit_stream *s, unsigned bits)
{
    s->bits <<= bits % 64;
    s->count -= bits;
}

/* Puts a long code's step in `spare`, and points to that. False if the table lacks the code. */
GR_INLINE bool resolve(const gr_table *table, const bit_stream *s, const gr_step **step,
                       gr_step *spare)
{
    if (!GR_UNLIKELY((*step)->advance >= GR_LONG_CODE))
        return true;
    *spare = gr_long_step(table, s->bits);
    *step = spare;
    return spare->advance != GR_UNKNOWN_CODE;
}

/* Takes a step from coefficient `next` to `last`, and stores its values unless `block` is NULL. */
GR_INLINE void take(bit_stream *s, unsigned bits, const gr_step *step, const uint8_t *places,
                    JCOEF *block, size_t next, size_t last)
{
    if (block) {
        block[places[next + bits / 64]] = step->first_value;
        block[places[last]] = (JCOEF)gr_value_at(s->bits, bits, step->last_size);
    }
    consume(s, bits);
}

GR_INLINE bool read_ac(bit_stream *s, const gr_table *table, const uint8_t *places, JCOEF *block)
{
    const gr_step *pairs = table->steps[GR_PAIRS];
    for (size_t next = 1, after;; next = after) {
        const size_t i = peek_and_refill(s);
        const unsigned bits = pairs[i].bits_and_run;
        if ((after = next + pairs[i].advance) < DCTSIZE2) {
            take(s, bits, pairs + i, places, block, next, after - 1);
            continue;
        }
        const gr_step *step = table->steps[next < GR_PAIRS_END] + i;
        gr_step spare;
        if (!resolve(table, s, &step, &spare))
            return false;
        after = next + step->advance;
        /* As libjpeg, put what overshoots the block in its last place. Its end puts 0 there. */
        take(s, step->bits_and_run, step, places, block, next,
             (after < DCTSIZE2 ? after : DCTSIZE2) - 1);
        if (after >= DCTSIZE2)
            return true;
    }
}

GR_INLINE size_t read_mcus(const gr_mcu_layout *layout, const uint8_t *data, size_t limit,
                           gr_cursor *cursor, size_t count, JBLOCK *blocks)
{
    bit_stream s = {0, data + cursor->position / 8, 0};
    refill(&s);
    consume(&s, cursor->position % 8);
    size_t done = 0;
    do {
        for (int b = 0; b < layout->count; b++) {
            const gr_step *dc = layout->dc[b]->steps[GR_SINGLES] + peek_and_refill(&s);
            gr_step spare;
            if (!resolve(layout->dc[b], &s, &dc, &spare))
                return 0;
            const unsigned level = cursor->last_dc[layout->component[b]] +=
                (unsigned)gr_value_at(s.bits, dc->bits_and_run, dc->last_size);
            consume(&s, dc->bits_and_run);
            JCOEF *block = blocks ? *blocks++ : NULL;
            if (block)
                block[0] = (JCOEF)level;
            /* Two calls, so that each is compiled for its case. */
            if (!(block && layout->needs_ac[b] ? read_ac(&s, layout->ac[b], layout->places, block)
                                               : read_ac(&s, layout->ac[b], NULL, NULL)))
                return 0;
        }
        cursor->position = (size_t)(s.next - data) * 8 - s.count % 64;
    } while (++done < count && cursor->position <= limit);
    return done;
}

#ifdef GR_X86_64
GR_TARGET("bmi,bmi2")
size_t gr_huffman_read_bmi2(const gr_mcu_layout *layout, const uint8_t *data, size_t limit,
                            gr_cursor *cursor, size_t count, JBLOCK *blocks)
{
    return read_mcus(layout, data, limit, cursor, count, blocks);
}
#endif

size_t gr_huffman_read(const gr_mcu_layout *layout, const uint8_t *data, size_t limit,
                       gr_cursor *cursor, size_t count, JBLOCK *blocks)
{
    return read_mcus(layout, data, limit, cursor, count, blocks);
}
