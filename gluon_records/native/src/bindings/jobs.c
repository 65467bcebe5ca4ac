/* A thread pool and its jobs, as capsules. A forked child has none of the threads, and may have
 * their lock in any state, so it never touches the pool. */
#include "bindings.h"

#include "../jobs/thread_pool.h"
#include "../platform/threads.h"

#define POOL "gluon_records thread pool"
#define JOB "gluon_records job"

typedef struct {
    gr_thread_pool *pool; /* NULL for a job that runs in its caller */
    int64_t owner;
} pool_handle;

typedef struct job {
    gr_queued_job queued;
    gr_held held;
    pool_handle handle;
    PyObject *arguments; /* so that the pool and the open files outlive the job */
    struct job *next_abandoned;
} job;

/* Jobs that were dropped while a thread, perhaps a stuck one, was writing to their memory. */
static job *abandoned;

static bool is_idle(job *j)
{
    return !j->handle.pool || j->handle.owner != gr_process_id() ||
           gr_pool_cancel(j->handle.pool, &j->queued);
}

static void free_job(job *j)
{
    gr_let_go(&j->held);
    Py_XDECREF(j->arguments);
    gr_release_job(&j->queued.job);
    free(j);
}

/* Freeing a job can run any Python, which may come here again. */
static void free_when_idle(job *j)
{
    if (is_idle(j))
        free_job(j);
    else {
        j->next_abandoned = abandoned;
        abandoned = j;
    }
}

static void free_abandoned(void)
{
    job *j = abandoned, *next;
    for (abandoned = NULL; j; j = next) {
        next = j->next_abandoned;
        free_when_idle(j);
    }
}

static bool stop(const pool_handle *handle, double seconds)
{
    bool ended;
    Py_BEGIN_ALLOW_THREADS
    ended = gr_pool_stop(handle->pool, seconds);
    Py_END_ALLOW_THREADS
    return ended;
}

static void drop_pool(PyObject *capsule)
{
    pool_handle *handle = PyCapsule_GetPointer(capsule, POOL);
    if (handle->owner == gr_process_id() &&
        stop(handle, 1)) /* with no job left, its threads are idle */
        gr_pool_free(handle->pool);
    free(handle);
}

GR_BINDING(start_pool)
{
    int size;
    if (!PyArg_ParseTuple(args, "i", &size))
        return NULL;
    pool_handle *handle = malloc(sizeof *handle);
    if (!handle || !(handle->pool = gr_pool_start(size > 0 ? (size_t)size : 1))) {
        PyErr_SetFromErrno(PyExc_OSError);
        free(handle);
        return NULL;
    }
    handle->owner = gr_process_id();
    return PyCapsule_New(handle, POOL, drop_pool);
}

static bool is_ours(const pool_handle *handle)
{
    if (handle && handle->owner != gr_process_id())
        PyErr_SetString(PyExc_RuntimeError, "the threads belong to the process before a fork");
    return handle && handle->owner == gr_process_id();
}

GR_BINDING(stop_pool)
{
    PyObject *capsule;
    const pool_handle *handle;
    double seconds;
    if (!PyArg_ParseTuple(args, "Od", &capsule, &seconds) ||
        !is_ours(handle = PyCapsule_GetPointer(capsule, POOL)))
        return NULL;
    stop(handle, seconds);
    free_abandoned();
    Py_RETURN_NONE;
}

static void drop_job(PyObject *capsule)
{
    free_when_idle(PyCapsule_GetPointer(capsule, JOB));
}

static bool parse_job(job *j, PyObject *args)
{
    PyObject *pool, *items, *images;
    const pool_handle *handle = &(pool_handle){NULL, gr_process_id()};
    if (!PyArg_ParseTuple(args, "OOO", &pool, &items, &images))
        return false;
    if (pool != Py_None && !is_ours(handle = PyCapsule_GetPointer(pool, POOL)))
        return false;
    j->handle = *handle;
    return gr_parse_job(&j->held, items, images, &j->queued.job);
}

GR_BINDING(submit)
{
    free_abandoned();
    job *j = calloc(1, sizeof *j);
    if (!j)
        return PyErr_NoMemory();
    PyObject *capsule = parse_job(j, args) ? PyCapsule_New(j, JOB, drop_job) : NULL;
    if (!capsule) {
        free_job(j);
        return NULL;
    }
    Py_INCREF(j->arguments = args);
    if (j->handle.pool)
        gr_pool_add(j->handle.pool, &j->queued);
    return Py_BuildValue("NN", capsule, gr_untaken_images(&j->queued.job));
}

static gr_progress run_here(gr_queued_job *queued)
{
    gr_workspace workspace = {0};
    for (; queued->next < queued->job.group_count; queued->next++) {
        gr_process_group(&queued->job, queued->next, &workspace);
        queued->reading_seconds += workspace.reading_seconds;
        queued->rendering_seconds += workspace.rendering_seconds;
    }
    gr_release_workspace(&workspace);
    return GR_ENDED;
}

GR_BINDING(wait)
{
    PyObject *capsule;
    double seconds;
    job *j;
    if (!PyArg_ParseTuple(args, "Od", &capsule, &seconds) ||
        !(j = PyCapsule_GetPointer(capsule, JOB)) || !is_ours(&j->handle))
        return NULL;
    gr_queued_job *queued = &j->queued;
    gr_thread_pool *pool = j->handle.pool;
    /* Getting the GIL back can take milliseconds, so it is kept unless there is need to wait. */
    gr_progress progress = pool ? gr_pool_wait(pool, queued, 0) : GR_RUNNING;
    if (progress == GR_RUNNING && (seconds > 0 || !pool)) {
        Py_BEGIN_ALLOW_THREADS progress =
            pool ? gr_pool_wait(pool, queued, seconds < 60 ? seconds : 60) : run_here(queued);
        Py_END_ALLOW_THREADS
    }
    if (progress == GR_STOPPED)
        return PyErr_Format(PyExc_RuntimeError, "The DataLoader was closed while a batch was made");
    if (progress == GR_RUNNING)
        Py_RETURN_NONE;
    return Py_BuildValue("Ndd", gr_unfinished_images(&queued->job), queued->reading_seconds,
                         queued->rendering_seconds);
}
