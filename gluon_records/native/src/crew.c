#include "crew.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

/* An idle thread keeps no more scratch memory than this. */
#define MOST_KEPT ((size_t)8 << 20)
#ifdef __linux__
#define WAITING_CLOCK CLOCK_MONOTONIC
#else
#define WAITING_CLOCK CLOCK_REALTIME
#endif

struct gr_crew {
    pthread_mutex_t lock;
    pthread_cond_t work_came, run_ended;
    gr_run *first; /* the queue of runs with images that nobody has begun */
    bool stopping, left_behind;
    size_t size, ended;
    pthread_t threads[];
};

bool gr_render_one(const gr_run *run, size_t i, const uint8_t *data, size_t size,
                   gr_workspace *workspace, char *message)
{
    const bool sound =
        gr_render(data, size, run->plans + i, run->tones + i * run->tone_count, run->tone_count,
                  &run->output, run->out + i * run->image_size, workspace, message);
    gr_finish_stores();
    return sound;
}

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static struct timespec after(double seconds)
{
    const double end = now(WAITING_CLOCK) + seconds;
    return (struct timespec){(time_t)end, (long)((end - (double)(time_t)end) * 1e9)};
}

/* The link that points to `run`, or else the one at the queue's end. */
static gr_run **link_to(gr_crew *crew, const gr_run *run)
{
    gr_run **link = &crew->first;
    while (*link && *link != run)
        link = &(*link)->later;
    return link;
}

static void *serve(void *argument)
{
    gr_crew *crew = argument;
    gr_workspace workspace = {.rows = {NULL, 0}};
    pthread_mutex_lock(&crew->lock);
    while (!crew->stopping) {
        gr_run *run = crew->first;
        const size_t kept = workspace.decoder.pixels.size + workspace.decoder.plain.size +
                            workspace.record.size + workspace.rows.size + workspace.planes.size;
        if (!run && kept > MOST_KEPT) {
            pthread_mutex_unlock(&crew->lock);
            gr_release_workspace(&workspace);
            pthread_mutex_lock(&crew->lock);
            continue;
        }
        if (!run) {
            pthread_cond_wait(&crew->work_came, &crew->lock);
            continue;
        }
        const size_t i = run->next++;
        run->in_progress++;
        if (run->next == run->count)
            crew->first = run->later;
        /* Each wakes the next, so that adding a run, under the GIL, need wake only one. */
        if (crew->first)
            pthread_cond_signal(&crew->work_came);
        pthread_mutex_unlock(&crew->lock);

        const double start = now(CLOCK_MONOTONIC);
        char message[GR_MESSAGE_SIZE];
        const gr_place *place = run->places + i;
        const uint8_t *data = gr_read_image(place, &workspace.record);
        const size_t size = (size_t)(place->length - place->image_start);
        const double read = now(CLOCK_MONOTONIC);
        const bool sound = data && gr_render_one(run, i, data, size, &workspace, message);
        const double end = now(CLOCK_MONOTONIC);

        pthread_mutex_lock(&crew->lock);
        run->failed |= !sound;
        run->reading_seconds += read - start;
        run->seconds += end - read;
        if (--run->in_progress == 0 && run->next == run->count)
            pthread_cond_broadcast(&crew->run_ended);
    }
    crew->ended++;
    pthread_cond_broadcast(&crew->run_ended);
    pthread_mutex_unlock(&crew->lock);
    gr_release_workspace(&workspace);
    return NULL;
}

gr_crew *gr_crew_start(size_t size)
{
    gr_crew *crew = calloc(1, sizeof *crew + size * sizeof *crew->threads);
    if (!crew)
        return NULL;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->work_came, NULL);
    pthread_condattr_t timing;
    pthread_condattr_init(&timing);
#ifdef __linux__
    pthread_condattr_setclock(&timing, WAITING_CLOCK);
#endif
    pthread_cond_init(&crew->run_ended, &timing);
    pthread_condattr_destroy(&timing);
    /* The threads inherit this mask, which leaves Ctrl-C and the like to Python's. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (const int *fault = (int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF, 0}; *fault; fault++)
        sigdelset(&blocked, *fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = 0;
    while (crew->size < size &&
           !(error = pthread_create(crew->threads + crew->size, NULL, serve, crew)))
        crew->size++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        return crew;
    if (gr_crew_stop(crew, 1))
        gr_crew_free(crew);
    errno = error;
    return NULL;
}

void gr_crew_add(gr_crew *crew, gr_run *run)
{
    pthread_mutex_lock(&crew->lock);
    if (run->count)
        *link_to(crew, NULL) = run;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&crew->work_came);
}

bool gr_crew_wait(gr_crew *crew, gr_run *run, double seconds, bool cancel)
{
    const struct timespec deadline = after(seconds);
    pthread_mutex_lock(&crew->lock);
    if (cancel && run->next < run->count) {
        *link_to(crew, run) = run->later;
        run->next = run->count;
        run->failed = true;
    }
    int error = seconds > 0 && !crew->left_behind ? 0 : ETIMEDOUT;
    while ((run->next < run->count || run->in_progress) && !error)
        error = pthread_cond_timedwait(&crew->run_ended, &crew->lock, &deadline);
    const bool ended = run->next == run->count && !run->in_progress;
    pthread_mutex_unlock(&crew->lock);
    return ended;
}

bool gr_crew_stop(gr_crew *crew, double seconds)
{
    const struct timespec deadline = after(seconds);
    pthread_mutex_lock(&crew->lock);
    const size_t running = crew->stopping ? 0 : crew->size;
    crew->stopping = true;
    pthread_cond_broadcast(&crew->work_came);
    while (crew->ended < crew->size && !crew->left_behind)
        crew->left_behind |= pthread_cond_timedwait(&crew->run_ended, &crew->lock, &deadline) != 0;
    const bool all_ended = !crew->left_behind;
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < running; i++)
        all_ended ? pthread_join(crew->threads[i], NULL) : pthread_detach(crew->threads[i]);
    return all_ended;
}

void gr_crew_free(gr_crew *crew)
{
    pthread_mutex_destroy(&crew->lock);
    pthread_cond_destroy(&crew->work_came);
    pthread_cond_destroy(&crew->run_ended);
    free(crew);
}
