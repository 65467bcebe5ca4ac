/* One result that is to be made of an image, and the memory in which that is done. */
#ifndef GR_VIEW_H
#define GR_VIEW_H

#include "../pixels.h"
#include "erase.h"
#include "float_passes.h"
#include "operate.h"
#include "plan.h"
#include "store.h"

/* What one plan makes of one image: the passes, their operations, and where the result goes. */
typedef struct {
    const gr_plan *passes;
    const gr_operation *operations;
    size_t pass_count, operation_count;
    gr_float_passes floats;
    int64_t plan_number; /* in its job */
    gr_erasure erasure;
    gr_output output;
    size_t image_size; /* of the result, in bytes */
    uint8_t *out;      /* NULL while it has no place */
    uint8_t *filled;   /* while `out` is a place aside: the output that the result fills, or NULL */
} gr_view;

/* Of those on levels. */
static inline const gr_plan *gr_last_pass(const gr_view *view)
{
    return view->passes + view->pass_count - 1;
}

/* There are none if they all leave this image as it is. */
static inline gr_operations gr_operations_of(const gr_view *view, size_t pass)
{
    const gr_operation *first = view->operations;
    for (size_t earlier = 0; earlier < pass; earlier++)
        first += view->passes[earlier].operation_count;
    const gr_plan *plan = view->passes + pass;
    return gr_from_first_change((gr_operations){first, plan->operation_count, plan->size});
}

/* The result's width and height. */
static inline const int64_t *gr_size_of(const gr_view *view)
{
    const size_t later = view->floats.pass_count;
    return later ? view->floats.passes[later - 1].size : gr_last_pass(view)->size;
}

typedef struct {
    gr_scratch planes, previous; /* they take turns in holding the image */
    gr_scratch rows;             /* of a resampler or an operation */
    gr_scratch values;           /* of a sink, and then of the passes on floats */
    gr_scratch read_rows;
} gr_render_memory;

#endif
