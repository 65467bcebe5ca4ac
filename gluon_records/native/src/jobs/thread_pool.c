#include "thread_pool.h"

#include <errno.h>
#include <stdlib.h>

#include "../platform/clock.h"
#include "../platform/threads.h"

/* A thread that has been idle for so long keeps no more scratch memory than this. The pause between
 * two batches is shorter, and new pages for each would cost large images a tenth of their time. */
#define IDLE_SECONDS 2.0
#define MOST_KEPT ((size_t)8 << 20)
/* Each thread wakes others, so that adding a job, under the GIL, need wake only one. */
#define WOKEN_BY_EACH 2

struct gr_thread_pool {
    gr_mutex lock;
    gr_condition work_came, job_ended;
    gr_queued_job *first; /* the queue of jobs with groups that nobody has begun */
    bool stopping, left_behind;
    size_t size, idle, ended;
    gr_thread threads[];
};

/* The link that points to `queued`, or else the one at the queue's end. */
static gr_queued_job **link_to(gr_thread_pool *pool, const gr_queued_job *queued)
{
    gr_queued_job **link = &pool->first;
    while (*link && *link != queued)
        link = &(*link)->later;
    return link;
}

static bool has_ended(const gr_queued_job *queued)
{
    return queued->next == queued->job.group_count && !queued->in_progress;
}

/* Who is to be woken. That waits until the lock is free, or each would at once wait for the lock. */
typedef struct {
    bool waiters;
    size_t threads;
} wake_ups;

static void unlock_and_wake(gr_thread_pool *pool, wake_ups *due)
{
    gr_mutex_unlock(&pool->lock);
    if (due->waiters)
        gr_condition_broadcast(&pool->job_ended);
    for (; due->threads; due->threads--)
        gr_condition_signal(&pool->work_came);
    due->waiters = false;
}

/* Does the first job's next group. The lock is held before and after. */
static void work(gr_thread_pool *pool, gr_workspace *workspace, wake_ups *due)
{
    gr_queued_job *queued = pool->first;
    const size_t group = queued->next++;
    queued->in_progress++;
    if (queued->next == queued->job.group_count)
        pool->first = queued->later;
    if (pool->first)
        due->threads = pool->idle < WOKEN_BY_EACH ? pool->idle : WOKEN_BY_EACH;
    unlock_and_wake(pool, due);

    gr_process_group(&queued->job, group, workspace);

    gr_mutex_lock(&pool->lock);
    queued->reading_seconds += workspace->reading_seconds;
    queued->rendering_seconds += workspace->rendering_seconds;
    queued->in_progress--;
    due->waiters = queued->waiters && has_ended(queued);
}

/* The lock is held before and after. */
static void wait_for_work(gr_thread_pool *pool, gr_workspace *workspace)
{
    bool was_woken = true;
    pool->idle++;
    if (gr_workspace_size(workspace) > MOST_KEPT)
        was_woken = gr_condition_wait_until(&pool->work_came, &pool->lock, gr_now() + IDLE_SECONDS);
    else
        gr_condition_wait(&pool->work_came, &pool->lock);
    pool->idle--;
    if (was_woken || pool->first)
        return;
    gr_mutex_unlock(&pool->lock);
    gr_release_workspace(workspace);
    gr_mutex_lock(&pool->lock);
}

static void serve(void *argument)
{
    gr_thread_pool *pool = argument;
    gr_workspace workspace = {0};
    wake_ups due = {0};
    gr_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        if (pool->first)
            work(pool, &workspace, &due);
        else if (due.waiters) {
            unlock_and_wake(pool, &due);
            gr_mutex_lock(&pool->lock);
        } else
            wait_for_work(pool, &workspace);
    }
    pool->ended++;
    due.waiters = true;
    unlock_and_wake(pool, &due); /* the pool is freed only once this thread has been joined */
    gr_release_workspace(&workspace);
}

gr_thread_pool *gr_pool_start(size_t size)
{
    gr_thread_pool *pool = calloc(1, sizeof *pool + size * sizeof *pool->threads);
    if (!pool)
        return NULL;
    gr_mutex_init(&pool->lock);
    gr_condition_init(&pool->work_came);
    gr_condition_init(&pool->job_ended);
    int error = 0;
    while (pool->size < size && !error) {
        pool->threads[pool->size] = (gr_thread){.run = serve, .argument = pool};
        error = gr_thread_start(pool->threads + pool->size);
        pool->size += !error;
    }
    if (!error)
        return pool;
    if (gr_pool_stop(pool, 1))
        gr_pool_free(pool);
    errno = error;
    return NULL;
}

void gr_pool_add(gr_thread_pool *pool, gr_queued_job *queued)
{
    gr_mutex_lock(&pool->lock);
    if (queued->job.group_count)
        *link_to(pool, NULL) = queued;
    unlock_and_wake(pool, &(wake_ups){.threads = pool->idle > 0});
}

gr_progress gr_pool_wait(gr_thread_pool *pool, gr_queued_job *queued, double seconds)
{
    const double deadline = gr_now() + seconds;
    gr_mutex_lock(&pool->lock);
    bool in_time = seconds > 0;
    queued->waiters++;
    while (!has_ended(queued) && !pool->stopping && in_time)
        in_time = gr_condition_wait_until(&pool->job_ended, &pool->lock, deadline);
    queued->waiters--;
    const bool ended = has_ended(queued), stopped = pool->stopping;
    gr_mutex_unlock(&pool->lock);
    return ended ? GR_ENDED : stopped ? GR_STOPPED : GR_RUNNING;
}

bool gr_pool_cancel(gr_thread_pool *pool, gr_queued_job *queued)
{
    gr_mutex_lock(&pool->lock);
    if (queued->next < queued->job.group_count) {
        *link_to(pool, queued) = queued->later;
        queued->next = queued->job.group_count;
    }
    const bool idle = !queued->in_progress;
    gr_mutex_unlock(&pool->lock);
    return idle;
}

bool gr_pool_stop(gr_thread_pool *pool, double seconds)
{
    const double deadline = gr_now() + seconds;
    gr_mutex_lock(&pool->lock);
    const size_t running = pool->stopping ? 0 : pool->size;
    pool->stopping = true;
    gr_mutex_unlock(&pool->lock);
    gr_condition_broadcast(&pool->work_came);
    gr_condition_broadcast(&pool->job_ended);
    gr_mutex_lock(&pool->lock);
    while (pool->ended < pool->size && !pool->left_behind)
        pool->left_behind |= !gr_condition_wait_until(&pool->job_ended, &pool->lock, deadline);
    const bool all_ended = !pool->left_behind;
    gr_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < running; i++)
        (all_ended ? gr_thread_join : gr_thread_detach)(pool->threads + i);
    return all_ended;
}

void gr_pool_free(gr_thread_pool *pool)
{
    gr_mutex_destroy(&pool->lock);
    gr_condition_destroy(&pool->work_came);
    gr_condition_destroy(&pool->job_ended);
    free(pool);
}
