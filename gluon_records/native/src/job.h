/* The native part of a sample's route: read, decode once, and render each view. */
#ifndef GR_JOB_H
#define GR_JOB_H

#include "cache.h"
#include "jpeg/decode.h"
#include "mix.h"
#include "records.h"
#include "render.h"
#include "seek_index.h"

/* What one thread keeps from one image to the next. It starts as zeros. */
typedef struct {
    gr_scratch record, pair;
    gr_decoder_memory decoder;
    gr_render_memory renderer;
    double reading_seconds, rendering_seconds; /* of the latest image */
} gr_workspace;

size_t gr_workspace_size(const gr_workspace *workspace);
void gr_release_workspace(gr_workspace *workspace);

typedef struct {
    gr_view *views;
    size_t view_count;
} gr_outputs;

/* Each renders image number `i` of all the views. */
bool gr_render_jpeg(const gr_jpeg *jpeg, const gr_outputs *outputs, size_t i,
                    gr_workspace *workspace, char *message);
/* `data` holds HWC levels, of as many channels as the views have. */
bool gr_render_levels(const uint8_t *data, int64_t width, int64_t height,
                      const gr_outputs *outputs, size_t i, gr_workspace *workspace, char *message);

/* A batch of records that are still on the disk. Those without a width are left alone. */
typedef struct {
    gr_files files;
    const gr_record_ref *records;
    gr_cached *cached; /* for each record, or NULL */
    gr_seek_index seek_index;
    size_t count;
    gr_outputs outputs;
    const gr_mix *mix; /* of each image of the one view with its mirror in the batch, or NULL */
    bool *done; /* for each record; one that failed is for Python to redo, and to explain */
} gr_job;

/* Two that are mixed are both done, or not, by the call for the first. */
void gr_process_record(const gr_job *job, size_t i, gr_workspace *workspace);

#endif
