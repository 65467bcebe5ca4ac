/* Threads and their locks, for POSIX and Windows. <windows.h> stays out of all headers, because
 * its `boolean` and its macros clash with libjpeg's and ours. */
#ifndef GR_PLATFORM_THREADS_H
#define GR_PLATFORM_THREADS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
typedef struct {
    void *state;
} gr_mutex, gr_condition;
typedef void *gr_thread_handle;
#define GR_MUTEX_INITIALIZER {0}
#else
#include <pthread.h>
typedef pthread_mutex_t gr_mutex;
typedef pthread_cond_t gr_condition;
typedef pthread_t gr_thread_handle;
#define GR_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER
#endif

/* Not recursive. A forked child may inherit one that is locked: see gr_process_id. */
void gr_mutex_init(gr_mutex *mutex);
void gr_mutex_destroy(gr_mutex *mutex);
void gr_mutex_lock(gr_mutex *mutex);
void gr_mutex_unlock(gr_mutex *mutex);

/* A wait may end for no reason. */
void gr_condition_init(gr_condition *condition);
void gr_condition_destroy(gr_condition *condition);
void gr_condition_wait(gr_condition *condition, gr_mutex *mutex);
/* Returns false once gr_now has reached `deadline`. */
bool gr_condition_wait_until(gr_condition *condition, gr_mutex *mutex, double deadline);
void gr_condition_signal(gr_condition *condition);
void gr_condition_broadcast(gr_condition *condition);

/* It must stay in place while its thread runs. */
typedef struct {
    void (*run)(void *argument);
    void *argument;
    size_t stack_size; /* 0 for the system's default */
    gr_thread_handle handle;
} gr_thread;

/* Returns 0 or a value of errno. The thread leaves Ctrl-C and the like to Python's threads. */
int gr_thread_start(gr_thread *thread);
void gr_thread_join(gr_thread *thread);
void gr_thread_detach(gr_thread *thread);

/* It changes in a forked child, which has none of its parent's threads. */
int64_t gr_process_id(void);

#endif
