#include "items.h"

/* One row of one of the outputs. */
typedef struct {
    gr_image *writer; /* any image that has an item in it */
    bool is_filled;
} output_row;

static bool is_below(int64_t number, size_t count)
{
    return number >= 0 && (uint64_t)number < count;
}

static bool holds_box(const int64_t size[2], gr_box box)
{
    return box.x >= 0 && box.y >= 0 && box.width >= 0 && box.height >= 0 &&
           box.width <= size[0] - box.x && box.height <= size[1] - box.y;
}

bool gr_view_of(const gr_packed_plan *plan, int64_t slot, gr_view *view)
{
    *view = plan->first;
    if (!is_below(slot, plan->count) || !view->pass_count)
        return false;
    view->passes += (size_t)slot * view->pass_count;
    view->operations += (size_t)slot * view->operation_count;
    if (view->erasure.count)
        view->erasure.boxes += (size_t)slot * view->erasure.count;
    if (!gr_plan_is_valid(view->passes, view->pass_count, view->operation_count))
        return false;
    for (size_t n = 0; n < view->operation_count; n++)
        if (gr_kind_of_operation(view->operations + n) == GR_OP_UNKNOWN)
            return false;
    gr_float_passes *floats = &view->floats;
    if (floats->pass_count) {
        floats->passes += (size_t)slot * floats->pass_count;
        floats->operations += (size_t)slot * floats->operation_count;
        if (!gr_float_passes_are_valid(floats, gr_last_pass(view)->size))
            return false;
    }
    const int64_t *size = gr_size_of(view);
    for (size_t n = 0; n < view->erasure.count; n++) {
        const gr_erased_box *box = view->erasure.boxes + n;
        if (!holds_box(size, (gr_box){box->x, box->y, box->width, box->height}))
            return false;
    }
    const size_t pixel_size = (size_t)view->output.channels * view->output.item_size;
    view->image_size = (size_t)(size[0] * size[1]) * pixel_size;
    return true;
}

static bool has_valid_numbers(const gr_item *item, const gr_items *all, size_t image_count)
{
    return is_below(item->image, image_count) && is_below(item->plan, all->plan_count) &&
           is_below(item->output, all->output_count) &&
           is_below(item->row, (size_t)all->outputs[item->output].rows);
}

/* A group's leader is its first image. */
static gr_image *leader_of(gr_image *image)
{
    while (image->leader != image)
        image = image->leader = image->leader->leader;
    return image;
}

static void join(gr_image *one, gr_image *other)
{
    gr_image *first = leader_of(one), *second = leader_of(other);
    if (first < second)
        second->leader = first;
    else
        first->leader = second;
}

/* Joins the images that share a row of an output. `starts` has each output's first in `rows`. */
static bool join_sharers(const gr_items *all, const size_t *starts, output_row *rows, gr_job *job)
{
    for (size_t i = 0; i < job->image_count; i++)
        job->images[i].leader = job->images + i;
    for (const gr_item *item = all->items; item < all->items + all->item_count; item++) {
        if (!has_valid_numbers(item, all, job->image_count))
            return false;
        output_row *row = rows + starts[item->output] + item->row;
        const bool fills = item->placement == GR_FILL;
        if (fills && row->is_filled)
            return false;
        if (row->writer)
            join(row->writer, job->images + item->image);
        row->writer = job->images + item->image;
        row->is_filled |= fills;
    }
    return true;
}

static gr_grouping find_leaders(const gr_items *all, gr_job *job)
{
    size_t *starts = calloc(all->output_count + 1, sizeof *starts);
    if (!starts)
        return GR_NO_ROOM;
    for (size_t n = 0; n < all->output_count; n++)
        starts[n + 1] = starts[n] + (size_t)all->outputs[n].rows;
    output_row *rows = calloc(starts[all->output_count] + 1, sizeof *rows);
    gr_grouping result = GR_NO_ROOM;
    if (rows)
        result = join_sharers(all, starts, rows, job) ? GR_GROUPED : GR_MISFIT;
    free(rows);
    free(starts);
    return result;
}

/* Chains each group's images, and lists the groups in which all are taken. */
static void list_groups(gr_job *job)
{
    gr_image *const end = job->images + job->image_count;
    for (size_t i = job->image_count; i-- > 0;) {
        gr_image *image = job->images + i, *leader = leader_of(image);
        image->leader = leader;
        leader->is_taken &= image->is_taken;
        if (image != leader) {
            image->next = leader->next;
            leader->next = image;
        }
    }
    for (gr_image *image = job->images; image < end; image++) {
        image->is_taken = image->leader->is_taken;
        if (image->is_taken && image == image->leader)
            job->groups[job->group_count++] = image;
    }
}

/* The view that an item asks for, which the image's other items may share. NULL if it has none. */
static gr_view *view_for(const gr_item *item, const gr_items *all, gr_job *job)
{
    gr_image *image = job->images + item->image;
    const gr_packed_plan *plan = all->plans + item->plan;
    image->views = job->views + (size_t)item->image * all->plan_count;
    for (size_t v = 0; v < image->view_count; v++)
        if (image->views[v].plan_number == item->plan)
            return image->views + v;
    gr_view *view = image->views + image->view_count++;
    if (!gr_view_of(plan, all->first_slot + item->image, view))
        return NULL;
    view->plan_number = item->plan;
    return view->output.channels == image->views->output.channels ? view : NULL;
}

/* Lets a view fill the top left of an output of `size`. False if it is too large for that. */
static bool frame(gr_view *view, const int64_t size[2])
{
    const int64_t *own = gr_size_of(view);
    view->output.frame = (gr_frame){(size_t)own[0], (size_t)size[0], (size_t)(size[0] * size[1])};
    return own[0] <= size[0] && own[1] <= size[1];
}

/* Makes the item its view's `out`, or else `overlay`. False if it does not fit its output. */
static bool place(const gr_item *item, const gr_items *all, gr_view *view, gr_overlay *overlay)
{
    const gr_array *array = all->outputs + item->output;
    const bool planar = view->output.planar;
    const int64_t channels = array->shape[planar ? 0 : 2];
    const int64_t size[2] = {array->shape[planar ? 2 : 1], array->shape[planar ? 1 : 0]};
    if (channels != view->output.channels || array->item_size != view->output.item_size)
        return false;
    const size_t row_size = (size_t)(size[0] * size[1] * channels) * array->item_size;
    uint8_t *out = array->data + (size_t)item->row * row_size;
    const int64_t *own_size = gr_size_of(view);
    if (all->padding_size && (all->padding_size != array->item_size || item->placement != GR_FILL))
        return false;
    if (item->placement == GR_FILL) {
        const bool is_whole = size[0] == own_size[0] && size[1] == own_size[1];
        const bool fits = !view->out && (is_whole || (all->padding_size && frame(view, size)));
        view->out = out;
        view->output.past_cache = row_size * (size_t)array->rows >= GR_LARGE_OUTPUT;
        return fits;
    }
    *overlay = (gr_overlay){
        .view = view,
        .out = out,
        .out_size = {size[0], size[1]},
        .box = {item->x, item->y, item->width, item->height},
        .left = item->left,
        .top = item->top,
        .blends = item->placement == GR_BLEND,
        .kept = item->kept,
    };
    const gr_box source = {item->left, item->top, item->width, item->height};
    const bool is_known = item->placement == GR_PASTE || item->placement == GR_BLEND;
    return is_known && holds_box(size, overlay->box) && holds_box(own_size, source);
}

static size_t count_overlays(const gr_items *all)
{
    size_t count = 0;
    for (size_t n = 0; n < all->item_count; n++)
        count += all->items[n].placement != GR_FILL;
    return count;
}

gr_grouping gr_group_items(const gr_items *all, gr_job *job)
{
    const gr_grouping found = find_leaders(all, job);
    if (found != GR_GROUPED)
        return found;
    job->groups = malloc((job->image_count + 1) * sizeof *job->groups);
    job->views = malloc((job->image_count * all->plan_count + 1) * sizeof *job->views);
    job->overlays = malloc((count_overlays(all) + 1) * sizeof *job->overlays);
    if (!job->groups || !job->views || !job->overlays)
        return GR_NO_ROOM;
    list_groups(job);
    gr_overlay *overlay = job->overlays;
    /* From the last, so that each group's chain of overlays is in the order of the items. */
    for (size_t n = all->item_count; n-- > 0;) {
        const gr_item *item = all->items + n;
        gr_image *leader = job->images[item->image].leader;
        if (!leader->is_taken)
            continue;
        gr_view *view = view_for(item, all, job);
        if (!view || !place(item, all, view, overlay))
            return GR_MISFIT;
        if (item->placement != GR_FILL) {
            overlay->next = leader->overlays;
            leader->overlays = overlay++;
        }
    }
    return GR_GROUPED;
}
