/* What Python can call. ../../_core.pyi documents each function. */
#ifndef GR_BINDINGS_H
#define GR_BINDINGS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "../jobs/items.h"

#define GR_BINDING(name) PyObject *py_##name(PyObject *Py_UNUSED(module), PyObject *args)
#define GR_BINDINGS(X)                                                                             \
    X(hold_ranges) X(hold_pages)                                                                   \
    X(transcode_jpeg) X(rasterise) X(scan_tar)                                                     \
    X(read_ranges) X(prefetch) X(read_records) X(parse_index) X(render) X(start_pool) X(stop_pool) \
    X(submit) X(wait) X(use_kernels) X(lend) X(reclaim) X(crc32_blocks) X(probe_images)

#define GR_DECLARE(name) GR_BINDING(name);
GR_BINDINGS(GR_DECLARE)

/* The buffers of a call's arguments, which are released together. It starts as zeros. */
typedef struct {
    struct gr_held_buffer *first;
} gr_held;

/* The object's memory, as items of `item_size`. If `*count` is negative it is set, and otherwise
 * checked. On failure this and all below set an exception, and return NULL or false. */
void *gr_hold(gr_held *held, PyObject *object, bool writable, size_t item_size, Py_ssize_t *count);
/* A writable array of four dimensions. */
bool gr_hold_array(gr_held *held, PyObject *object, gr_array *array);
/* Zeroed memory that lasts until `gr_let_go`. */
void *gr_hold_new(gr_held *held, size_t count, size_t item_size);
void gr_let_go(gr_held *held);
bool gr_misfit(void);
/* A list of the positions at which `flags` is false. */
PyObject *gr_false_slots(const bool *flags, Py_ssize_t count);

bool gr_parse_files(gr_held *held, PyObject *lent, gr_files *files);
/* From a `PackedPlan`. */
bool gr_parse_plan(gr_held *held, PyObject *packed, gr_packed_plan *plan);
/* From a `Job` and its `NativeImages`. Call `gr_release_job` afterwards, also after a failure. */
bool gr_parse_job(gr_held *held, PyObject *items, PyObject *images, gr_job *job);
/* Lists of a job's images: those that no thread will begin, and at its end those not done. */
PyObject *gr_untaken_images(const gr_job *job);
PyObject *gr_unfinished_images(const gr_job *job);

#endif
