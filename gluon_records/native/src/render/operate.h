/* Runs a pass's operations, each on no more of the image than the result depends on. */
#ifndef GR_OPERATE_H
#define GR_OPERATE_H

#include "../operations.h"
#include "../pixels.h"

/* The operations of one pass, and the width and height of its image. */
typedef struct {
    const gr_operation *first;
    int64_t count;
    const int64_t *size;
} gr_operations;

/* Those from the first that may change a pixel. Earlier ones are there for other images. */
gr_operations gr_from_first_change(gr_operations operations);

/* Whether each pixel of their result depends on the same pixel alone. */
bool gr_are_pointwise(gr_operations operations);

/* The box that they must be given to make the `wanted` one. */
gr_box gr_operand_box(gr_operations operations, gr_box wanted);

/* The most pixels that the image has on its way from the one box to the other. */
size_t gr_operand_room(gr_operations operations, gr_box wanted);

/* Turns `image` from `gr_operand_box` into the `wanted` box, in place. Each of its planes needs
 * `gr_operand_room`. False if memory runs out. */
bool gr_operate(gr_operations operations, gr_box wanted, gr_planes *image, gr_scratch *scratch);

#endif
