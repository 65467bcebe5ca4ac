/* Rendering one image that is in memory. */
#include "bindings.h"

#include "../kernels/choice.h"

/* From (packed plan, slot, out). */
static bool parse_view(gr_held *held, PyObject *arguments, gr_view *view)
{
    PyObject *packed, *out;
    long long slot;
    gr_packed_plan plan;
    if (!PyArg_Parse(arguments, "(OLO)", &packed, &slot, &out) ||
        !gr_parse_plan(held, packed, &plan))
        return false;
    if (!gr_view_of(&plan, slot, view))
        return gr_misfit();
    Py_ssize_t one = 1;
    view->out = gr_hold(held, out, true, view->image_size, &one);
    view->output.past_cache = view->image_size >= GR_LARGE_OUTPUT;
    return view->out != NULL;
}

static gr_view *parse_views(gr_held *held, PyObject *tuple, size_t count)
{
    if (!count)
        return gr_misfit(), NULL;
    gr_view *views = gr_hold_new(held, count, sizeof *views);
    for (size_t v = 0; views && v < count; v++) {
        if (!parse_view(held, PyTuple_GetItem(tuple, (Py_ssize_t)v), views + v))
            return NULL;
        if (views[v].output.channels != views->output.channels)
            return gr_misfit(), NULL;
    }
    return views;
}

/* None, or the damage and whether it is only a warning. Levels come as an `image` too. */
static PyObject *render(const gr_encoded *image, bool is_encoded, const gr_view *views,
                        size_t count)
{
    const long long width = image->width, height = image->height;
    const long long pixels = (long long)image->size / views->output.channels;
    const bool levels_fit = width > 0 && height > 0 && pixels / width == height;
    if (!is_encoded && !levels_fit)
        return gr_misfit(), NULL;
    char message[GR_MESSAGE_SIZE];
    bool done, only_warned;
    Py_BEGIN_ALLOW_THREADS
    gr_workspace workspace = {0};
    if (is_encoded)
        done = gr_render_encoded(image, views, count, &workspace, message);
    else
        done = gr_render_levels(image->data, width, height, views, count, &workspace, message);
    only_warned = workspace.decoder.only_warned;
    gr_release_workspace(&workspace);
    Py_END_ALLOW_THREADS
    if (done)
        Py_RETURN_NONE;
    if (!strcmp(message, GR_NO_MEMORY))
        return PyErr_Format(PyExc_MemoryError, GR_NO_MEMORY " for an image of %lld x %lld pixels",
                            width, height);
    return Py_BuildValue("sN", message, PyBool_FromLong(only_warned));
}

GR_BINDING(render)
{
    PyObject *bytes, *tuple, *result = NULL;
    long long width, height;
    int is_encoded, lenient = false, is_mask = false;
    if (!PyArg_ParseTuple(args, "OpLLO!|pp", &bytes, &is_encoded, &width, &height, &PyTuple_Type,
                          &tuple, &lenient, &is_mask))
        return NULL;
    gr_held held = {0};
    Py_ssize_t size = -1;
    const size_t count = (size_t)PyTuple_Size(tuple);
    const uint8_t *data = gr_hold(&held, bytes, false, 1, &size);
    const gr_view *views = data ? parse_views(&held, tuple, count) : NULL;
    if (views) {
        const gr_encoded image = {data, (size_t)size, width, height, lenient, .is_mask = is_mask};
        result = render(&image, is_encoded, views, count);
    }
    gr_let_go(&held);
    return result;
}

GR_BINDING(use_kernels)
{
    const char *name;
    if (!PyArg_ParseTuple(args, "s", &name))
        return NULL;
    if (!gr_use_kernels(name))
        return PyErr_Format(PyExc_ValueError, "this processor cannot run the kernels '%s'", name);
    Py_RETURN_NONE;
}
