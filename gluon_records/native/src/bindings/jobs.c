/* A thread pool and its jobs, as capsules. A forked child has none of the threads, and may have
 * their lock in any state, so it never touches the pool. */
#include "bindings.h"

#include "../platform/threads.h"
#include "../thread_pool.h"

#define POOL "gluon_records thread pool"
#define JOB "gluon_records job"

typedef struct {
    gr_thread_pool *pool; /* NULL for a job that runs in its caller */
    int64_t owner;
} pool_handle;

typedef struct job {
    gr_queued_job queued;
    gr_mix mix;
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
    free(j->queued.job.outputs.views);
    free(j->queued.job.cached);
    free(j->queued.job.done);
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

/* For a job that has its records and views. */
static bool parse_cache(gr_held *held, PyObject *arguments, gr_job *work)
{
    PyObject *block, *places, *owner;
    Py_ssize_t size = -1, count = (Py_ssize_t)work->count;
    uint8_t *memory;
    const int64_t *place;
    if (arguments == Py_None)
        return true;
    if (!PyArg_Parse(arguments, "(OOO)", &block, &places, &owner) ||
        !(memory = gr_hold(held, block, true, 1, &size)) ||
        !(place = gr_hold(held, places, false, 2 * sizeof *place, &count)))
        return false;
    if (!(work->cached = calloc(work->count, sizeof *work->cached)))
        return PyErr_NoMemory(), false;
    const int channels = work->outputs.views->output.channels;
    for (size_t i = 0; i < work->count; i++) {
        const gr_record_ref *record = work->records + i;
        const int64_t start = place[2 * i], by = place[2 * i + 1];
        if (!start || record->width <= 0)
            continue;
        if (start < 0 || start > size || ((uintptr_t)memory + (size_t)start) % sizeof(int64_t) ||
            by < 1 || by > 8 || record->height <= 0)
            return gr_misfit();
        const int64_t width = (record->width - 1) / by + 1, height = (record->height - 1) / by + 1;
        const int64_t room = size - start - (int64_t)sizeof(gr_cache_entry) - GR_SLACK;
        if (room / channels / width < height)
            return gr_misfit();
        work->cached[i] =
            (gr_cached){(gr_cache_entry *)(memory + start), width, height, channels, (int)by};
    }
    return true;
}

static bool parse_seek_index(gr_held *held, PyObject *block, gr_seek_index *index)
{
    Py_ssize_t size = -1;
    if (block == Py_None)
        return true;
    if (!(index->block = gr_hold(held, block, true, 1, &size)))
        return false;
    index->size = size;
    return (uintptr_t)index->block % sizeof(int64_t) == 0 || gr_misfit();
}

static bool parse_job(job *j, PyObject *args)
{
    PyObject *pool, *lent, *records, *views, *mix = Py_None, *cache = Py_None, *index = Py_None;
    gr_job *work = &j->queued.job;
    Py_ssize_t count = -1;
    const pool_handle *handle = &(pool_handle){NULL, gr_process_id()};
    if (!PyArg_ParseTuple(args, "OOOO|OOO", &pool, &lent, &records, &views, &mix, &cache, &index) ||
        (pool != Py_None && !is_ours(handle = PyCapsule_GetPointer(pool, POOL))) ||
        !gr_parse_files(&j->held, lent, &work->files) ||
        !(work->records = gr_hold(&j->held, records, false, sizeof(gr_record_ref), &count)) ||
        !gr_parse_views(&j->held, views, count, work->records, &work->outputs))
        return false;
    j->handle = *handle;
    work->count = (size_t)count;
    return gr_parse_mix(mix, work, &j->mix) && parse_cache(&j->held, cache, work) &&
           parse_seek_index(&j->held, index, &work->seek_index) &&
           ((work->done = calloc(work->count, sizeof(bool))) || PyErr_NoMemory());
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
    return capsule;
}

static gr_progress run_here(gr_queued_job *queued)
{
    gr_workspace workspace = {0};
    for (; queued->next < queued->job.count; queued->next++) {
        gr_process_record(&queued->job, queued->next, &workspace);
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
    return Py_BuildValue("Ndd", gr_false_slots(queued->job.done, (Py_ssize_t)queued->job.count),
                         queued->reading_seconds, queued->rendering_seconds);
}
