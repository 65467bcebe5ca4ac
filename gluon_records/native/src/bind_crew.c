/* A crew and its jobs, as capsules. A forked child has none of the threads, and may have their
 * lock in any state, so it never touches the crew. */
#include "bindings.h"

#include <unistd.h>

#define CREW "gluon_records crew"
#define JOB "gluon_records job"
#define PATIENCE 10 /* seconds, for a thread to finish its image */

typedef struct {
    gr_crew *crew;
    pid_t owner;
} crew_handle;

typedef struct {
    gr_run run;
    gr_run_buffers buffers;
    crew_handle handle;
    Py_buffer places;
    PyObject *arguments; /* so that the crew and the open files outlive the job */
} job;

static bool stop(const crew_handle *handle, double seconds)
{
    bool ended;
    Py_BEGIN_ALLOW_THREADS
    ended = gr_crew_stop(handle->crew, seconds);
    Py_END_ALLOW_THREADS
    return ended;
}

static void drop_crew(PyObject *capsule)
{
    crew_handle *handle = PyCapsule_GetPointer(capsule, CREW);
    if (handle->owner == getpid() && stop(handle, PATIENCE))
        gr_crew_free(handle->crew);
    free(handle);
}

GR_BINDING(start_crew)
{
    int size;
    if (!PyArg_ParseTuple(args, "i", &size))
        return NULL;
    crew_handle *handle = malloc(sizeof *handle);
    if (!handle || !(handle->crew = gr_crew_start(size > 0 ? (size_t)size : 1))) {
        PyErr_SetFromErrno(PyExc_OSError);
        free(handle);
        return NULL;
    }
    handle->owner = getpid();
    return PyCapsule_New(handle, CREW, drop_crew);
}

static bool is_ours(const crew_handle *handle)
{
    if (handle->owner != getpid())
        PyErr_SetString(PyExc_RuntimeError, "the crew belongs to the process before a fork");
    return handle->owner == getpid();
}

GR_BINDING(stop_crew)
{
    PyObject *capsule;
    const crew_handle *handle;
    double seconds = PATIENCE;
    if (!PyArg_ParseTuple(args, "O|d", &capsule, &seconds) ||
        !(handle = PyCapsule_GetPointer(capsule, CREW)) || !is_ours(handle))
        return NULL;
    stop(handle, seconds);
    Py_RETURN_NONE;
}

/* Getting the GIL back can take milliseconds, so it is kept unless there is need to wait. */
static bool wait_for(job *j, double seconds, bool cancel)
{
    bool ended = gr_crew_wait(j->handle.crew, &j->run, 0, cancel);
    if (!ended && seconds > 0) {
        Py_BEGIN_ALLOW_THREADS
        ended = gr_crew_wait(j->handle.crew, &j->run, seconds, cancel);
        Py_END_ALLOW_THREADS
    }
    return ended;
}

static void drop_job(PyObject *capsule)
{
    job *j = PyCapsule_GetPointer(capsule, JOB);
    if (j->handle.owner == getpid() && !wait_for(j, PATIENCE, true))
        return; /* a stuck thread may yet write to its memory, which therefore stays */
    gr_release_run(&j->buffers);
    PyBuffer_Release(&j->places);
    Py_DECREF(j->arguments);
    free(j);
}

GR_BINDING(submit)
{
    PyObject *capsule, *run, *files, *result = NULL;
    job *j = malloc(sizeof *j);
    if (!j)
        return PyErr_NoMemory();
    if (PyArg_ParseTuple(args, "Oy*O!O", &capsule, &j->places, &PyTuple_Type, &run, &files)) {
        const crew_handle *handle = PyCapsule_GetPointer(capsule, CREW);
        const Py_ssize_t count = j->places.len / (Py_ssize_t)sizeof(gr_place);
        if (handle && is_ours(handle) && gr_parse_run(run, count, NULL, &j->run, &j->buffers)) {
            if ((result = PyCapsule_New(j, JOB, drop_job))) {
                j->handle = *handle;
                j->run.places = j->places.buf;
                j->arguments = args;
                Py_INCREF(args);
                gr_crew_add(handle->crew, &j->run);
                return result;
            }
            gr_release_run(&j->buffers);
        }
        PyBuffer_Release(&j->places);
    }
    free(j);
    return NULL;
}

GR_BINDING(wait)
{
    PyObject *capsule;
    double seconds;
    job *j;
    if (!PyArg_ParseTuple(args, "Od", &capsule, &seconds) ||
        !(j = PyCapsule_GetPointer(capsule, JOB)) || !is_ours(&j->handle))
        return NULL;
    if (!wait_for(j, seconds < 60 ? seconds : 60, false))
        Py_RETURN_NONE;
    return Py_BuildValue("Odd", j->run.failed ? Py_False : Py_True, j->run.reading_seconds,
                         j->run.seconds);
}
