/* From a job's items, which images/job.py describes, to the groups that threads work on. */
#ifndef GR_ITEMS_H
#define GR_ITEMS_H

#include "job.h"

#define GR_PLACEMENTS(X) X(FILL, 0) X(PASTE, 1) X(BLEND, 2)
enum { GR_PLACEMENTS(GR_ENUMERATOR) };

typedef struct {
    int64_t image, plan, output, row, placement;
    int64_t x, y, width, height, left, top;
    double kept;
} gr_item;

/* One plan for `count` images. `first` is the view of the first, and the others' parts follow. */
typedef struct {
    gr_view first;
    size_t count;
} gr_packed_plan;

/* An array of `rows` images. Each has `shape`, which is HWC or CHW as the plan says. */
typedef struct {
    uint8_t *data;
    int64_t rows, shape[3];
    size_t item_size;
} gr_array;

typedef struct {
    const gr_item *items;
    const gr_packed_plan *plans;
    const gr_array *outputs;
    size_t item_count, plan_count, output_count;
    int64_t first_slot;  /* the plans' slot for image 0 */
    size_t padding_size; /* of the job's `padding`, or 0 */
} gr_items;

/* The view of one slot, without an `out`. False if the plan has no valid one there. */
bool gr_view_of(const gr_packed_plan *plan, int64_t slot, gr_view *view);

typedef enum { GR_GROUPED, GR_MISFIT, GR_NO_ROOM } gr_grouping;

/* Gives `job->images` their views, and makes the job's groups. An image stays `is_taken` only if
 * all of its group are. No item is trusted. */
gr_grouping gr_group_items(const gr_items *items, gr_job *job);

#endif
