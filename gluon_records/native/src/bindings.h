/* What Python can call. ../_core.pyi documents each function. */
#ifndef GR_BINDINGS_H
#define GR_BINDINGS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define GR_BINDING(name) PyObject *py_##name(PyObject *Py_UNUSED(module), PyObject *args)

GR_BINDING(probe);
GR_BINDING(render);
GR_BINDING(use_vectors);
GR_BINDING(read_spans);
GR_BINDING(expect_spans);
GR_BINDING(parse_index);
GR_BINDING(lend);
GR_BINDING(reclaim);

/* Releases the buffers, and returns None or, where the arguments were not sound, an error. */
PyObject *gr_finish(int sound, Py_buffer **buffers);

#endif
