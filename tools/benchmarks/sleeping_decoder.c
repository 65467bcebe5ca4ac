/* Linked into a copy of the extension with -Wl,--wrap=gr_process_group, this stands between the
 * pool and the work on an image. At first it times that work. After `start_sleeping`, a thread
 * sleeps for the image's measured time in place of reading, decoding and rendering it. */
#include <stdatomic.h>
#include <sys/prctl.h>
#include <time.h>

#include "jobs/job.h"

#define EXPORTED __attribute__((visibility("default")))
#define SLOT_BITS 20
/* A sleep may end this much late, so that one interrupt wakes many threads. Two real cores could
 * not take an interrupt for each image. */
#define SLACK_NANOSECONDS 1000000
/* A thread that has been away for longer than this has had to wait for work. */
#define WAITED_SECONDS 200e-6

void __real_gr_process_group(const gr_job *job, size_t number, gr_workspace *workspace);

static float lengths[1 << SLOT_BITS]; /* in seconds, by a hash of the image's place in its file */
static bool sleeps;
static atomic_llong slept_nanoseconds, slept_images;

EXPORTED void start_sleeping(void)
{
    sleeps = true;
}

/* Of the measured times that have been slept for, in seconds. */
EXPORTED double mean_length(void)
{
    return (double)slept_nanoseconds * 1e-9 / (double)slept_images;
}

static double thread_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* What a thread oversleeps comes off its next sleeps, unless it has had to wait for work. */
static void sleep_for(double seconds)
{
    static _Thread_local double overslept, woken;
    const double start = gr_now();
    if (!woken)
        prctl(PR_SET_TIMERSLACK, SLACK_NANOSECONDS);
    if (start - woken > WAITED_SECONDS)
        overslept = 0;
    const double due = seconds - overslept;
    if (due > 0)
        nanosleep(&(struct timespec){(time_t)due, (long)((due - (double)(time_t)due) * 1e9)}, NULL);
    woken = gr_now();
    overslept += woken - start - seconds;
    slept_nanoseconds += (long long)(seconds * 1e9);
    slept_images++;
}

void __wrap_gr_process_group(const gr_job *job, size_t number, gr_workspace *workspace)
{
    const gr_image *image = job->groups[number];
    const uint64_t hash = (uint64_t)image->range->offset * UINT64_C(0x9E3779B97F4A7C15);
    float *length = lengths + (hash >> (64 - SLOT_BITS));
    if (sleeps) {
        sleep_for(*length);
        workspace->reading_seconds = 0;
        workspace->rendering_seconds = *length;
        job->progress[image - job->images] = GR_DONE;
    } else {
        const double start = thread_seconds();
        __real_gr_process_group(job, number, workspace);
        *length = (float)(thread_seconds() - start);
    }
}
