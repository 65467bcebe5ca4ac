/* Rendering one image that is in memory. */
#include "bindings.h"

#include "../kernels.h"

GR_BINDING(render)
{
    PyObject *image, *views, *result = NULL;
    long long width, height;
    int is_jpeg, lenient = false;
    if (!PyArg_ParseTuple(args, "OpLLO|p", &image, &is_jpeg, &width, &height, &views, &lenient))
        return NULL;
    gr_held held = {0};
    gr_outputs outputs = {0};
    Py_ssize_t size = -1;
    const uint8_t *data = gr_hold(&held, image, false, 1, &size);
    if (data && gr_parse_views(&held, views, 1, NULL, &outputs) &&
        (is_jpeg ||
         (width > 0 && height > 0 && size / outputs.views->output.channels / width == height) ||
         gr_misfit())) {
        char message[GR_MESSAGE_SIZE];
        bool done, only_warned;
        Py_BEGIN_ALLOW_THREADS
        gr_workspace workspace = {0};
        const gr_jpeg jpeg = {data, (size_t)size, width, height, lenient, NULL};
        done = is_jpeg ? gr_render_jpeg(&jpeg, &outputs, 0, &workspace, message)
                       : gr_render_levels(data, width, height, &outputs, 0, &workspace, message);
        only_warned = workspace.decoder.only_warned;
        gr_release_workspace(&workspace);
        Py_END_ALLOW_THREADS
        if (!done && !strcmp(message, GR_NO_MEMORY))
            PyErr_Format(PyExc_MemoryError, GR_NO_MEMORY " for an image of %lld x %lld pixels",
                         width, height);
        else if (done)
            result = Py_BuildValue("");
        else
            result = Py_BuildValue("sN", message, PyBool_FromLong(only_warned));
    }
    free(outputs.views);
    gr_let_go(&held);
    return result;
}

GR_BINDING(use_vectors)
{
    int wanted;
    if (!PyArg_ParseTuple(args, "p", &wanted))
        return NULL;
    return PyBool_FromLong(gr_use_vectors(wanted));
}
