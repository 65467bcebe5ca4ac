#include "bindings.h"
#include "jpeg.h"
#include "kernels.h"

PyObject *gr_finish(int sound, Py_buffer **buffers)
{
    for (; *buffers; buffers++)
        PyBuffer_Release(*buffers);
    if (sound)
        Py_RETURN_NONE;
    PyErr_SetString(PyExc_ValueError, "the buffers do not fit each other");
    return NULL;
}

#define METHOD(name) {#name, py_##name, METH_VARARGS, NULL}

static PyMethodDef methods[] = {
    METHOD(probe),       METHOD(render), METHOD(start_crew),  METHOD(stop_crew),
    METHOD(submit),      METHOD(wait),   METHOD(use_vectors), METHOD(read_spans),
    METHOD(parse_index), METHOD(lend),   METHOD(reclaim),     METHOD(expect_spans),
    METHOD(locate),
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "_core", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__core(void)
{
    gr_use_vectors(true);
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddIntConstant(module, "MESSAGE_SIZE", GR_MESSAGE_SIZE) < 0 ||
                   PyModule_AddStringConstant(module, "LIBJPEG_TURBO", gr_jpeg_version()) < 0))
        Py_CLEAR(module);
    return module;
}
