/* The checksums of many blocks in one call. */
#include "bindings.h"

#include "../io/crc.h"

GR_BINDING(crc32_blocks)
{
    PyObject *data_object, *sums_object;
    Py_ssize_t block, size = -1;
    if (!PyArg_ParseTuple(args, "OnO", &data_object, &block, &sums_object))
        return NULL;
    gr_held held = {0};
    const uint8_t *data = gr_hold(&held, data_object, false, 1, &size);
    uint32_t *sums = NULL;
    if (data && (block > 0 || gr_misfit())) {
        Py_ssize_t count = size / block + (size % block > 0);
        sums = gr_hold(&held, sums_object, true, sizeof *sums, &count);
    }
    if (sums) {
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t left = size, taken; left > 0; left -= taken, data += taken) {
            taken = left < block ? left : block;
            *sums++ = gr_crc32(data, (size_t)taken);
        }
        Py_END_ALLOW_THREADS
    }
    gr_let_go(&held);
    return PyErr_Occurred() ? NULL : Py_BuildValue("");
}
