/* The masks of one image's objects. */
#include "bindings.h"

#include "../render/outlines.h"

static bool parse_outlines(gr_held *held, PyObject *given, PyObject *limits, gr_outlines *all)
{
    PyObject *points, *starts, *spans, *matrices;
    if (!PyArg_Parse(given, "(OOOO)", &points, &starts, &spans, &matrices))
        return false;
    Py_ssize_t point_count = -1, start_count = -1, object_count = -1, limit_count = -1;
    const bool are_held =
        (all->points = gr_hold(held, points, false, sizeof *all->points, &point_count)) &&
        (all->polygon_starts = gr_hold(held, starts, false, sizeof(int64_t), &start_count)) &&
        (all->spans = gr_hold(held, spans, false, sizeof *all->spans, &object_count)) &&
        (all->matrices = gr_hold(held, matrices, false, sizeof *all->matrices, &object_count)) &&
        (all->limits = gr_hold(held, limits, false, sizeof *all->limits, &limit_count));
    if (!are_held)
        return false;
    all->point_count = (size_t)point_count;
    all->polygon_count = (size_t)start_count - 1;
    all->object_count = (size_t)object_count;
    all->limit_count = (size_t)limit_count;
    return (start_count > 0 && gr_outlines_are_valid(all)) || gr_misfit();
}

GR_BINDING(rasterise)
{
    PyObject *given, *limits, *masks_object;
    if (!PyArg_ParseTuple(args, "OOO", &given, &limits, &masks_object))
        return NULL;
    gr_held held = {0};
    gr_outlines outlines;
    gr_array masks;
    if (parse_outlines(&held, given, limits, &outlines) &&
        gr_hold_array(&held, masks_object, &masks)) {
        const bool has_levels = masks.shape[2] == 1 && masks.item_size == 1;
        if ((has_levels && (size_t)masks.rows == outlines.object_count) || gr_misfit()) {
            bool done;
            Py_BEGIN_ALLOW_THREADS
            done = gr_rasterise(&outlines, masks.shape[1], masks.shape[0], masks.data);
            Py_END_ALLOW_THREADS
            if (!done)
                PyErr_NoMemory();
        }
    }
    gr_let_go(&held);
    return PyErr_Occurred() ? NULL : Py_BuildValue("");
}
