/* From the objects that describe a job to its structure, and back to the images that are left. */
#include "bindings.h"

#include "../jobs/canvas.h"

/* Images that lie in files: the job's own, or else the tiles of its canvases. */
typedef struct {
    gr_image *images;
    size_t count;
} stored_images;

/* `taken` is a boolean for each image, or None for all. */
static bool parse_images(gr_held *held, PyObject *taken, gr_job *job)
{
    Py_ssize_t count = (Py_ssize_t)job->image_count;
    const uint8_t *is_taken = NULL;
    if (taken != Py_None && !(is_taken = gr_hold(held, taken, false, 1, &count)))
        return false;
    if (!(job->images = calloc(job->image_count + 1, sizeof *job->images)))
        return PyErr_NoMemory(), false;
    for (size_t i = 0; i < job->image_count; i++)
        job->images[i].is_taken = !is_taken || is_taken[i];
    return true;
}

static bool parse_ranges(gr_held *held, PyObject *ranges, stored_images stored)
{
    Py_ssize_t count = (Py_ssize_t)stored.count;
    const gr_image_range *range = gr_hold(held, ranges, false, sizeof *range, &count);
    if (!range)
        return false;
    for (size_t i = 0; i < stored.count; i++) {
        const bool is_possible = range[i].width > 0 && range[i].width <= INT32_MAX &&
                                 range[i].height > 0 && range[i].height <= INT32_MAX;
        stored.images[i].range = range + i;
        if (stored.images[i].is_taken && !is_possible)
            return gr_misfit();
    }
    return true;
}

/* Gives a tile of `canvas` the view of a slot. False if that does not suit the canvas. */
static bool take_tile(const gr_packed_plan *plan, int64_t slot, const gr_image *canvas,
                      gr_image *tile)
{
    tile->is_taken = true;
    tile->view_count = 1;
    return gr_view_of(plan, slot, tile->views) && gr_can_be_tile(tile) &&
           tile->views->output.channels == canvas->views->output.channels;
}

/* From a `Tiling`, for a job whose images have their views. They become canvases. */
static bool parse_tiles(gr_held *held, PyObject *tiling, gr_job *job, stored_images *tiles)
{
    PyObject *bounds, *corners, *packed;
    long long first_slot;
    uint8_t *fill = job->canvas_fill;
    Py_ssize_t bound_count = (Py_ssize_t)job->image_count + 1, count = -1;
    const int64_t *bound, *corner;
    gr_packed_plan plan;
    gr_view *views;
    if (!PyArg_Parse(tiling, "(OOOL(bbb))", &bounds, &corners, &packed, &first_slot, fill, fill + 1,
                     fill + 2) ||
        !(bound = gr_hold(held, bounds, false, sizeof *bound, &bound_count)) ||
        !(corner = gr_hold(held, corners, false, 2 * sizeof *corner, &count)) ||
        !(tiles->images = gr_hold_new(held, (size_t)count, sizeof *tiles->images)) ||
        !(views = gr_hold_new(held, (size_t)count, sizeof *views)) ||
        !gr_parse_plan(held, packed, &plan))
        return false;
    tiles->count = (size_t)count;
    if (first_slot < 0 || first_slot > INT32_MAX || bound[0] < 0)
        return gr_misfit();
    for (size_t i = 0; i < job->image_count; i++) {
        gr_image *canvas = job->images + i;
        if (bound[i + 1] < bound[i] || bound[i + 1] > count)
            return gr_misfit();
        canvas->tiles = tiles->images + bound[i];
        canvas->tile_count = (size_t)(bound[i + 1] - bound[i]);
        for (int64_t n = bound[i]; n < bound[i + 1] && canvas->view_count; n++) {
            tiles->images[n] = (gr_image){.views = views + n, .corner = corner + 2 * n};
            if (!take_tile(&plan, first_slot + n, canvas, tiles->images + n))
                return gr_misfit();
        }
    }
    return true;
}

/* `padding` is None, or one item of the outputs' type. */
static bool parse_padding(gr_held *held, PyObject *padding, gr_job *job, gr_items *parsed)
{
    Py_ssize_t size = -1;
    if (padding == Py_None)
        return true;
    job->padding = gr_hold(held, padding, false, 1, &size);
    parsed->padding_size = (size_t)size;
    return job->padding != NULL;
}

static bool parse_items(gr_held *held, PyObject *items, PyObject *plans, PyObject *outputs,
                        gr_items *parsed)
{
    Py_ssize_t count = -1;
    if (!(parsed->items = gr_hold(held, items, false, sizeof(gr_item), &count)))
        return false;
    parsed->item_count = (size_t)count;
    parsed->plan_count = (size_t)PyTuple_Size(plans);
    parsed->output_count = (size_t)PyTuple_Size(outputs);
    gr_packed_plan *plan = gr_hold_new(held, parsed->plan_count, sizeof *plan);
    gr_array *output = plan ? gr_hold_new(held, parsed->output_count, sizeof *output) : NULL;
    if (!output)
        return false;
    parsed->plans = plan;
    parsed->outputs = output;
    for (size_t n = 0; n < parsed->plan_count; n++)
        if (!gr_parse_plan(held, PyTuple_GetItem(plans, (Py_ssize_t)n), plan + n))
            return false;
    for (size_t n = 0; n < parsed->output_count; n++)
        if (!gr_hold_array(held, PyTuple_GetItem(outputs, (Py_ssize_t)n), output + n))
            return false;
    return true;
}

/* Gives an image the entry at `start` of a cache's memory. False if it does not fit there. */
static bool find_entry(uint8_t *memory, int64_t size, int64_t start, int64_t reduction,
                       gr_image *image)
{
    const bool is_aligned = ((uintptr_t)memory + (size_t)start) % sizeof(int64_t) == 0;
    if (start < 0 || start > size || !is_aligned || reduction < 1 || reduction > 8)
        return false;
    const int channels = image->views->output.channels;
    const int64_t width = (image->range->width - 1) / reduction + 1;
    const int64_t height = (image->range->height - 1) / reduction + 1;
    const int64_t room = size - start - (int64_t)sizeof(gr_cache_entry) - GR_SLACK;
    image->cached =
        (gr_cached){(gr_cache_entry *)(memory + start), width, height, channels, (int)reduction};
    return room / channels / width >= height;
}

/* For images that have their views. */
static bool parse_cache(gr_held *held, PyObject *arguments, stored_images stored)
{
    PyObject *block, *places, *owner;
    Py_ssize_t size = -1, count = (Py_ssize_t)stored.count;
    uint8_t *memory;
    const int64_t *place;
    if (arguments == Py_None)
        return true;
    if (!PyArg_Parse(arguments, "(OOO)", &block, &places, &owner) ||
        !(memory = gr_hold(held, block, true, 1, &size)) ||
        !(place = gr_hold(held, places, false, 2 * sizeof *place, &count)))
        return false;
    for (size_t i = 0; i < stored.count; i++) {
        const int64_t start = place[2 * i], reduction = place[2 * i + 1];
        const bool has_entry = start && stored.images[i].view_count;
        if (has_entry && !find_entry(memory, size, start, reduction, stored.images + i))
            return gr_misfit();
    }
    return true;
}

static bool parse_seek_index(gr_held *held, PyObject *block, gr_seek_index *index)
{
    Py_ssize_t size = -1;
    if (block == Py_None)
        return true;
    if (!(index->block = gr_hold(held, block, true, 1, &size)))
        return false;
    index->size = size;
    return (uintptr_t)index->block % sizeof(int64_t) == 0 || gr_misfit();
}

bool gr_parse_job(gr_held *held, PyObject *work, PyObject *images, gr_job *job)
{
    PyObject *items, *plans, *outputs, *progress, *supported, *padding;
    PyObject *lent, *ranges, *taken, *cache, *seek_index, *tiling;
    long long first_slot;
    if (!PyArg_Parse(work, "(OO!LO!OOO)", &items, &PyTuple_Type, &plans, &first_slot,
                     &PyTuple_Type, &outputs, &progress, &supported, &padding) ||
        !PyArg_Parse(images, "(OOOOOO)", &lent, &ranges, &taken, &cache, &seek_index, &tiling))
        return false;
    if (first_slot < 0 || first_slot > INT32_MAX)
        return gr_misfit();
    Py_ssize_t count = -1;
    if (!(job->progress = gr_hold(held, progress, true, 1, &count)))
        return false;
    job->image_count = (size_t)count;
    gr_items parsed = {.first_slot = first_slot};
    if (!gr_parse_files(held, lent, &job->files) || !parse_images(held, taken, job) ||
        !parse_items(held, items, plans, outputs, &parsed) ||
        !parse_padding(held, padding, job, &parsed))
        return false;
    const gr_grouping grouping = gr_group_items(&parsed, job);
    if (grouping == GR_NO_ROOM)
        return PyErr_NoMemory(), false;
    if (grouping == GR_MISFIT)
        return gr_misfit();
    stored_images stored = {job->images, job->image_count};
    if (tiling != Py_None && !parse_tiles(held, tiling, job, &stored))
        return false;
    return parse_ranges(held, ranges, stored) && parse_cache(held, cache, stored) &&
           parse_seek_index(held, seek_index, &job->seek_index);
}

static bool append(PyObject *list, size_t number)
{
    PyObject *item = PyLong_FromSize_t(number);
    const bool appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return appended;
}

PyObject *gr_untaken_images(const gr_job *job)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < job->image_count; i++)
        if (!job->images[i].is_taken && !append(list, i))
            Py_CLEAR(list);
    return list;
}

PyObject *gr_unfinished_images(const gr_job *job)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < job->image_count; i++) {
        /* Python may be at work on one that was not taken. */
        const bool is_done = job->images[i].is_taken && job->progress[i] == GR_DONE;
        if (!is_done && !append(list, i))
            Py_CLEAR(list);
    }
    return list;
}
