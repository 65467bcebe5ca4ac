#include "lane_steps.h"

#ifdef GR_X86_64

#define BURST 64     /* steps between two looks at how far the lanes have come */
#define OVERLAP 1600 /* about how many bits a lane goes before it falls into step */
#define MOST_STEP_BITS 32

/* The nodes depend on where the tables lie, and not on what they hold. */
static void link_nodes(gr_lanes *all, const gr_mcu_layout *layout)
{
    all->linked = *layout;
    for (int b = 0; b < layout->count; b++) {
        const int later = (b + 1) % layout->count;
        const node next_block = (uintptr_t)(all->nodes + later * NODES_PER_BLOCK);
        const node next_dc = (uintptr_t)layout->dc[later]->steps[GR_SINGLES];
        const gr_table *ac = layout->ac[b];
        node *bases = all->nodes + b * NODES_PER_BLOCK, *tables = bases + NODES;
        /* A sum below 64 is the next coefficient. One from GR_LONG_CODE on is still at coefficient
         * k, in the middle of a long code. Any other starts the next block, with its DC code. */
        for (int k = 0; k < DCTSIZE2; k++) {
            bases[k] = bases[GR_LONG_CODE + k] = (uintptr_t)(bases + k);
            bases[GR_END_OF_BLOCK + k] = bases[GR_UNKNOWN_CODE + k] = next_block;
            tables[k] = (uintptr_t)ac->steps[GR_PAIRS];
            tables[GR_LONG_CODE + k] = (uintptr_t)ac->steps[GR_LONG_CODES];
            tables[GR_END_OF_BLOCK + k] = tables[GR_UNKNOWN_CODE + k] = next_dc;
        }
        for (int k = GR_PAIRS_END; k < DCTSIZE2; k++)
            tables[k] = (uintptr_t)ac->steps[GR_SINGLES];
    }
}

bool gr_lanes_begin(gr_lanes **lanes, const gr_mcu_layout *layout)
{
    const bool is_new = !*lanes;
    if (is_new && !(*lanes = malloc(sizeof **lanes)))
        return false;
    gr_lanes *all = *lanes;
    bool is_linked = !is_new && all->linked.count == layout->count;
    all->layout = layout;
    all->needs_ac = false;
    for (int b = 0; b < layout->count; b++) {
        is_linked =
            is_linked && all->linked.dc[b] == layout->dc[b] && all->linked.ac[b] == layout->ac[b];
        all->needs_ac |= layout->needs_ac[b];
    }
    if (!is_linked)
        link_nodes(all, layout);
    return true;
}

/* At least 56 bits of the stream, and below them a marker bit that counts how many are taken. */
LANES_TARGET GR_INLINE uint64_t window_at(const uint8_t *data, size_t position)
{
    return (gr_load_big_endian(data + position / 8) | 1) << position % 8;
}

/* `own` is volatile, or compilers gather its stores into vectors, and run out of registers. */
LANES_TARGET GR_INLINE void take_step(volatile lane *own, size_t i, uint64_t *window,
                                      const node **state, unsigned shift)
{
    uint32_t step;
    memcpy(&step, (const gr_step *)(*state)[NODES] + (*window >> shift), sizeof step);
    own->tokens[i] = *window;
    memcpy((token *)own->tokens + i, &step, sizeof step);
    own->states[i] = (uint16_t)(uintptr_t)*state;
    *window <<= bits_of(step);
    /* The advance is the top byte, and has three zeros below it: this is it in bytes of nodes. */
    *state = (const node *)(**state + (step >> 21));
}

/* Goes on to the end of a burst, or of a group whose window had too few bits for some lane.
 * Written out for each lane, so that their states stay in registers. */
LANES_TARGET GR_NOINLINE static size_t take_groups(gr_lanes *all, size_t i, const uint8_t *data,
                                                   const node **states, unsigned shift)
{
#define EACH_LANE(action, j) action(0, j) action(1, j) action(2, j) action(3, j)
#define POSITION(n, j)                                                                             \
    *(volatile size_t *)((char *)(all->lanes[n].positions + j) + i * (sizeof(size_t) / GROUP))
#define START(n, j) const node *state##n = states[n];
#define LOAD(n, j) uint64_t window##n = window_at(data, POSITION(n, 0));
#define STEP(n, j) take_step(all->lanes + n, i + j, &window##n, &state##n, shift);
#define COUNT(n, j) POSITION(n, 1) = POSITION(n, 0) / 8 * 8 + _tzcnt_u64(window##n);
#define STOP(n, j) states[n] = state##n;
    EACH_LANE(START, 0)
    for (;;) {
        EACH_LANE(LOAD, 0)
        EACH_LANE(STEP, 0)
        EACH_LANE(STEP, 1)
        EACH_LANE(STEP, 2)
        EACH_LANE(STEP, 3)
        EACH_LANE(COUNT, 0)
        if ((i += GROUP) % BURST == 0 || !window0 || !window1 || !window2 || !window3)
            break;
    }
    EACH_LANE(STOP, 0)
    return i;
}

/* Takes a group again whose window had too few bits, with a new window for each step. */
LANES_TARGET static void redo_group(gr_lanes *all, lane *own, size_t i, const uint8_t *data,
                                    const node **state)
{
    size_t position = own->positions[i / GROUP];
    *state = all->nodes + node_number(all, own->states[i]);
    for (size_t at = i; at < i + GROUP; at++) {
        uint64_t window = window_at(data, position);
        take_step(own, at, &window, state, 64 - GR_PEEK_BITS);
        position += bits_of(own->tokens[at]);
    }
    own->positions[i / GROUP + 1] = position;
}

LANES_TARGET size_t gr_lanes_run(gr_lanes *all, const uint8_t *data, size_t start, size_t span)
{
    /* Volatile, to keep it in a register: a shift by a constant would need a copy first. */
    static const volatile unsigned shift = 64 - GR_PEEK_BITS;
    /* From below this bit, one more burst of steps and a last load of 64 bits stay in the slack. */
    const size_t limit = start + span + 8 * GR_LANES_SLACK - MOST_STEP_BITS * BURST - 64;
    const node *states[LANES];
    for (size_t n = 0; n < LANES; n++) {
        all->lanes[n].positions[0] = start + n * (span / LANES);
        all->lanes[n].next = 0;
        states[n] = all->nodes + mcu_start(all);
    }
    size_t i = 0, reach, covered;
    do {
        i = take_groups(all, i, data, states, shift);
        reach = covered = 0;
        for (size_t n = 0; n < LANES; n++) {
            const size_t *position = all->lanes[n].positions + i / GROUP;
            if (position[0] - position[-1] / 8 * 8 == 64) /* the marker was shifted out */
                redo_group(all, all->lanes + n, i - GROUP, data, states + n);
            covered += *position - all->lanes[n].positions[0];
            reach = *position > reach ? *position : reach;
        }
    } while (covered < span + LANES * OVERLAP && reach < limit && i < MOST_STEPS);
    all->step_count = i;
    all->current = 0;
    all->start_count = 0;
    return reach;
}

#else /* no lanes, and so nothing from them */

void gr_prepare_lanes(void)
{
}

bool gr_lanes_begin(gr_lanes **lanes, const gr_mcu_layout *layout)
{
    (void)lanes, (void)layout;
    return false;
}

size_t gr_lanes_run(gr_lanes *lanes, const uint8_t *data, size_t start, size_t span)
{
    (void)lanes, (void)data, (void)span;
    return start;
}

size_t gr_lanes_read(gr_lanes *lanes, gr_cursor *cursor, size_t count, JBLOCK *blocks)
{
    (void)lanes, (void)cursor, (void)count, (void)blocks;
    return 0;
}

#endif
