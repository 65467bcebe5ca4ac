/* Threads that read and render runs of images, in the order in which they come, without the GIL. */
#ifndef GR_CREW_H
#define GR_CREW_H

#include "place.h"
#include "render.h"

typedef struct gr_run {
    const gr_place *places; /* for a crew, which reads the images itself */
    const gr_plan *plans;
    const gr_tone *tones;
    gr_output output;
    uint8_t *out;
    size_t count, tone_count, image_size;

    size_t next, in_progress; /* under the crew's lock, like all below */
    bool failed;
    double reading_seconds, seconds;
    struct gr_run *later;
} gr_run;

bool gr_render_one(const gr_run *run, size_t i, const uint8_t *data, size_t size,
                   gr_workspace *workspace, char *message);

typedef struct gr_crew gr_crew;

/* NULL, with errno set, if the threads cannot be started. */
gr_crew *gr_crew_start(size_t size);
void gr_crew_add(gr_crew *crew, gr_run *run);
/* Whether the run has ended within that time. If `cancel`, no more of its images are begun. */
bool gr_crew_wait(gr_crew *crew, gr_run *run, double seconds, bool cancel);
/* The threads finish the images that they are on, and end. Returns whether all have done so within
 * that time. If not, as on a disk that hangs, they are left behind, and no wait takes any time. */
bool gr_crew_stop(gr_crew *crew, double seconds);
/* Call this once gr_crew_stop has returned true, when no run is left. */
void gr_crew_free(gr_crew *crew);

#endif
