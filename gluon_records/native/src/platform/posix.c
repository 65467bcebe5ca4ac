/* The clock, files and threads of Linux and macOS. */
#include "clock.h"
#include "files.h"
#include "threads.h"

#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/syscall.h>
#include <sys/uio.h>
#endif

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

double gr_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

gr_handle gr_file_open(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

void gr_file_close(gr_handle file)
{
    close((int)file);
}

bool gr_file_read(gr_handle file, int64_t offset, int64_t size, uint8_t *target)
{
    for (int64_t done = 0; done < size;) {
        const ssize_t got =
            pread((int)file, target + done, (size_t)(size - done), (off_t)(offset + done));
        if (got > 0)
            done += got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

void gr_file_prefetch(gr_handle file, int64_t offset, int64_t size)
{
#ifdef POSIX_FADV_WILLNEED
    if (size > 0) /* 0 stands for the rest of the file */
        posix_fadvise((int)file, offset, size, POSIX_FADV_WILLNEED);
#else
    (void)file, (void)offset, (void)size;
#endif
}

bool gr_file_is_cached(gr_handle file, int64_t offset)
{
#if defined SYS_preadv2 && defined __LP64__
    const long without_waiting = 8; /* RWF_NOWAIT. An older glibc lacks it, and preadv2 */
    uint8_t byte;
    const struct iovec target = {&byte, 1};
    return syscall(SYS_preadv2, (long)file, &target, 1L, (long)offset, 0L, without_waiting) == 1;
#else
    (void)file, (void)offset;
    return false;
#endif
}

static bool matches(const struct stat *now, gr_identity identity)
{
    return now->st_size == identity.size && (int64_t)now->st_ino == identity.inode &&
           now->st_mtim.tv_sec * INT64_C(1000000000) + now->st_mtim.tv_nsec == identity.modified;
}

bool gr_file_matches(gr_handle file, gr_identity identity)
{
    struct stat now;
    return !fstat((int)file, &now) && matches(&now, identity);
}

bool gr_path_matches(const char *path, gr_identity identity)
{
    struct stat now;
    return !stat(path, &now) && matches(&now, identity);
}

void gr_mutex_init(gr_mutex *mutex)
{
    pthread_mutex_init(mutex, NULL);
}

void gr_mutex_destroy(gr_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

void gr_mutex_lock(gr_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

void gr_mutex_unlock(gr_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

void gr_condition_init(gr_condition *condition)
{
    pthread_condattr_t timing;
    pthread_condattr_init(&timing);
#ifndef __APPLE__
    pthread_condattr_setclock(&timing, CLOCK_MONOTONIC);
#endif
    pthread_cond_init(condition, &timing);
    pthread_condattr_destroy(&timing);
}

void gr_condition_destroy(gr_condition *condition)
{
    pthread_cond_destroy(condition);
}

void gr_condition_wait(gr_condition *condition, gr_mutex *mutex)
{
    pthread_cond_wait(condition, mutex);
}

static struct timespec as_timespec(double seconds)
{
    return (struct timespec){(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
}

bool gr_condition_wait_until(gr_condition *condition, gr_mutex *mutex, double deadline)
{
#ifdef __APPLE__
    const double left = deadline - gr_now();
    const struct timespec time = as_timespec(left);
    return left > 0 && !pthread_cond_timedwait_relative_np(condition, mutex, &time);
#else
    const struct timespec time = as_timespec(deadline);
    return !pthread_cond_timedwait(condition, mutex, &time);
#endif
}

void gr_condition_signal(gr_condition *condition)
{
    pthread_cond_signal(condition);
}

void gr_condition_broadcast(gr_condition *condition)
{
    pthread_cond_broadcast(condition);
}

static void *run_thread(void *argument)
{
    const gr_thread *thread = argument;
    thread->run(thread->argument);
    return NULL;
}

int gr_thread_start(gr_thread *thread)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (thread->stack_size)
        pthread_attr_setstacksize(&attributes, thread->stack_size);
    sigset_t blocked, before; /* the thread inherits the mask */
    sigfillset(&blocked);
    for (const int *fault = (int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF, 0}; *fault; fault++)
        sigdelset(&blocked, *fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const int error = pthread_create(&thread->handle, &attributes, run_thread, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

void gr_thread_join(gr_thread *thread)
{
    pthread_join(thread->handle, NULL);
}

void gr_thread_detach(gr_thread *thread)
{
    pthread_detach(thread->handle);
}

/* Each batch asks several times, and a system call costs as much as a Python function. */
static int64_t noted_id;

static void note_id(void)
{
    noted_id = getpid();
}

static void follow_forks(void)
{
    if (!pthread_atfork(NULL, NULL, note_id))
        note_id();
}

int64_t gr_process_id(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_forks);
    return noted_id ? noted_id : getpid();
}
#endif
