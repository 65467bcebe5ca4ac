/* Making a baseline JPEG of a progressive one. */
#include "bindings.h"

#include "../codecs/jpeg/transcode.h"

/* The new file, or the reason why there is none. */
static PyObject *transcode(const gr_encoded *jpeg)
{
    char message[GR_MESSAGE_SIZE];
    gr_transcoded file = {0};
    bool done;
    Py_BEGIN_ALLOW_THREADS
    done = gr_jpeg_transcode(jpeg, &file, message);
    Py_END_ALLOW_THREADS
    PyObject *result;
    if (done)
        result = PyBytes_FromStringAndSize((const char *)file.data, (Py_ssize_t)file.size);
    else if (!strcmp(message, GR_NO_MEMORY))
        result = PyErr_Format(PyExc_MemoryError, GR_NO_MEMORY " for an image of %lld x %lld pixels",
                              (long long)jpeg->width, (long long)jpeg->height);
    else
        result = PyUnicode_FromString(message);
    free(file.data);
    return result;
}

GR_BINDING(transcode_jpeg)
{
    PyObject *bytes, *result = NULL;
    long long width, height;
    if (!PyArg_ParseTuple(args, "OLL", &bytes, &width, &height))
        return NULL;
    gr_held held = {0};
    Py_ssize_t size = -1;
    const uint8_t *data = gr_hold(&held, bytes, false, 1, &size);
    if (data) {
        const gr_encoded jpeg = {
            .data = data, .size = (size_t)size, .width = width, .height = height};
        result = transcode(&jpeg);
    }
    gr_let_go(&held);
    return result;
}
