/* What Python can call. ../_core.pyi documents each function. */
#ifndef GR_BINDINGS_H
#define GR_BINDINGS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "crew.h"

#define GR_BINDING(name) PyObject *py_##name(PyObject *Py_UNUSED(module), PyObject *args)

GR_BINDING(probe);
GR_BINDING(render);
GR_BINDING(start_crew);
GR_BINDING(stop_crew);
GR_BINDING(submit);
GR_BINDING(wait);
GR_BINDING(use_vectors);
GR_BINDING(read_spans);
GR_BINDING(expect_spans);
GR_BINDING(locate);
GR_BINDING(parse_index);
GR_BINDING(lend);
GR_BINDING(reclaim);

/* Releases the buffers, and returns None or, where the arguments were not sound, an error. */
PyObject *gr_finish(int sound, Py_buffer **buffers);

typedef struct {
    Py_buffer plans, tones, table, formulas, out;
} gr_run_buffers;

typedef struct {
    int64_t start, end;
} gr_span;

/* For `count` images. The plans of any with empty `spans` are not used. On failure, an exception
 * is set and nothing needs releasing. */
bool gr_parse_run(PyObject *arguments, Py_ssize_t count, const gr_span *spans, gr_run *run,
                  gr_run_buffers *buffers);
void gr_release_run(gr_run_buffers *buffers);

#endif
