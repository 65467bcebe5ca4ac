/* What lane_steps.c records as the lanes run, and lane_blocks.c makes blocks of. For x86-64 only. */
#ifndef GR_LANE_STEPS_H
#define GR_LANE_STEPS_H

#include "../../kernels/avx2/avx2.h"
#include "lanes.h"

#define LANES_TARGET GR_TARGET("avx2,fma,bmi,bmi2,popcnt,movbe")
#define LANES 4
#define GROUP 4 /* steps that share one load of the stream's bits */
#define MOST_STEPS 16384
/* Vectors read past the last step, and lanes a power of two apart would share cache sets. */
#define ROOM (MOST_STEPS + 168)

/* A lane's state is the address of a node. Each block of the MCU has this many nodes, one for each
 * sum of a coefficient's number and a step's advance. */
#define NODES_PER_BLOCK 256
#define NODES (D_MAX_BLOCKS_IN_MCU * NODES_PER_BLOCK)
typedef uint64_t node;

/* The top half has the stream's bits that a step met, and the low half has the gr_step. */
typedef uint64_t token;

typedef struct {
    token tokens[ROOM];
    uint16_t states[ROOM];                    /* the low bits of the state before each step */
    size_t positions[MOST_STEPS / GROUP + 1]; /* before each group */
    size_t next;                              /* the first step that has not been passed over */
} lane;

struct gr_lanes {
    /* First the node to which the next advance is added, then the table to take that step from. */
    node nodes[2 * NODES];
    lane lanes[LANES];
    size_t step_count; /* of each lane */

    const gr_mcu_layout *layout;
    gr_mcu_layout linked; /* the layout that the nodes were last made for */
    bool needs_ac;
    int current;
    /* Once the current lane is known to be true: the step at which each of its blocks starts. */
    uint16_t starts[ROOM];
    size_t start_count, next_start;
};

GR_INLINE size_t bits_of(token step)
{
    return (size_t)(step % 64);
}

GR_INLINE size_t node_number(const gr_lanes *all, uint16_t state)
{
    return (uint16_t)(state - (uintptr_t)all->nodes) / sizeof(node);
}

/* The first of the DCTSIZE2 nodes at which an MCU starts. */
GR_INLINE size_t mcu_start(const gr_lanes *all)
{
    return (size_t)(all->layout->count - 1) * NODES_PER_BLOCK + GR_END_OF_BLOCK;
}

#endif
