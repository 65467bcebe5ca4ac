/* The native part of a batch's route: read each image, decode it once, and render its items. */
#ifndef GR_JOB_H
#define GR_JOB_H

#include "../codecs/codecs.h"
#include "../render/render.h"
#include "image.h"
#include "seek_index.h"

/* What one thread keeps from one image to the next. It starts as zeros. */
typedef struct {
    gr_scratch encoded, staged, canvas;
    gr_decoder_memory decoder;
    gr_render_memory renderer;
    double reading_seconds, rendering_seconds; /* of the latest group */
} gr_workspace;

size_t gr_workspace_size(const gr_workspace *workspace);
void gr_release_workspace(gr_workspace *workspace);

/* Each renders all the views of one image that is in memory. */
bool gr_render_encoded(const gr_encoded *encoded, const gr_view *views, size_t view_count,
                       gr_workspace *workspace, char *message);
/* `data` holds HWC levels, of as many channels as the views have. */
bool gr_render_levels(const uint8_t *data, int64_t width, int64_t height, const gr_view *views,
                      size_t view_count, gr_workspace *workspace, char *message);

/* `Progress` in ../structs.py says what these mean. */
#define GR_PROGRESS(X) X(WAITING, 0) X(FILLED, 1) X(DONE, 2)
#define GR_ENUMERATOR(name, number) GR_##name = number,
enum { GR_PROGRESS(GR_ENUMERATOR) };

/* It starts as zeros. */
typedef struct {
    gr_files files;
    gr_seek_index seek_index;
    gr_image *images;
    uint8_t *progress; /* of each image. One that failed is for Python to redo, and to explain */
    gr_image **groups; /* the leaders of those that are taken */
    size_t image_count, group_count;
    gr_view *views; /* these two hold what the images point to */
    gr_overlay *overlays;
    const uint8_t *padding; /* the item for what a view leaves of its output, or NULL */
    uint8_t canvas_fill[3];
} gr_job;

void gr_process_group(const gr_job *job, size_t number, gr_workspace *workspace);
void gr_release_job(gr_job *job);

#endif
