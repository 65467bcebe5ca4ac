/* Threads that work through jobs, group by group and in the order of their coming. */
#ifndef GR_THREAD_POOL_H
#define GR_THREAD_POOL_H

#include "job.h"

/* Once it is queued, all but `job` is under the pool's lock. It starts as zeros. */
typedef struct gr_queued_job {
    gr_job job;
    size_t next, in_progress;
    size_t waiters; /* the threads in gr_pool_wait. Without any, its end wakes nobody */
    double reading_seconds, rendering_seconds;
    struct gr_queued_job *later;
} gr_queued_job;

typedef struct gr_thread_pool gr_thread_pool;
typedef enum { GR_RUNNING, GR_ENDED, GR_STOPPED } gr_progress;

/* NULL, with errno set, if the threads cannot be started. */
gr_thread_pool *gr_pool_start(size_t size);
void gr_pool_add(gr_thread_pool *pool, gr_queued_job *queued);
/* GR_STOPPED if the pool was stopped before the job ended. */
gr_progress gr_pool_wait(gr_thread_pool *pool, gr_queued_job *queued, double seconds);
/* No more of its groups are begun. Returns whether no thread is at work on it. */
bool gr_pool_cancel(gr_thread_pool *pool, gr_queued_job *queued);
/* The threads finish the groups that they are on, and end. Returns whether all have done so within
 * that time. If not, as on a disk that hangs, they are left behind. */
bool gr_pool_stop(gr_thread_pool *pool, double seconds);
/* Call this once gr_pool_stop has returned true, when no job is left. */
void gr_pool_free(gr_thread_pool *pool);

#endif
