#include "readers.h"

#include "../platform/atomics.h"
#include "../platform/clock.h"
#include "../platform/threads.h"

/* They need little, and glibc keeps 40 MiB of stacks for the next threads. */
#define READER_STACK (256 << 10)

typedef struct {
    gr_one_read *read;
    const void *context;
    bool *succeeded;
    int64_t count, next, nanoseconds;
} queue;

/* Makes the next read that nobody has begun. False if there is none. */
static bool read_next(queue *q)
{
    const int64_t i = gr_atomic_add(&q->next, 1);
    if (i >= q->count)
        return false;
    const double start = gr_now();
    q->succeeded[i] = q->read(q->context, (size_t)i);
    gr_atomic_add(&q->nanoseconds, (int64_t)((gr_now() - start) * 1e9));
    return true;
}

static void read_the_rest(void *q)
{
    while (read_next(q))
        continue;
}

static bool start_reader(gr_thread *thread, queue *q, int64_t *spare)
{
    *thread = (gr_thread){.run = read_the_rest, .argument = q, .stack_size = READER_STACK};
    const bool is_allowed = gr_atomic_add(spare, -1) > 0;
    if (is_allowed && !gr_thread_start(thread))
        return true;
    gr_atomic_add(spare, 1);
    return false;
}

static bool has_work_for_two(queue *q)
{
    return q->count - gr_atomic_load(&q->next) >= 2;
}

double gr_read_together(gr_readers readers, gr_one_read *read, const void *context, size_t count,
                        bool *succeeded)
{
    gr_thread threads[GR_MOST_READERS];
    queue q = {read, context, succeeded, (int64_t)count, 0, 0};
    int64_t at_once = readers.wanted < q.count ? readers.wanted : q.count;
    at_once = at_once < GR_MOST_READERS ? at_once : GR_MOST_READERS;
    int64_t started = 0;
    /* Before each read of its own, since another call may have given its threads back. */
    do {
        while (started + 1 < at_once && has_work_for_two(&q) &&
               start_reader(threads + started, &q, readers.spare))
            started++;
    } while (read_next(&q));
    while (started) {
        gr_thread_join(threads + --started);
        gr_atomic_add(readers.spare, 1);
    }
    return (double)q.nanoseconds * 1e-9;
}
