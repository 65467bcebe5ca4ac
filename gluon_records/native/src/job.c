#include "job.h"

#include <string.h>

size_t gr_workspace_size(const gr_workspace *w)
{
    return w->record.size + w->pair.size + gr_decoder_memory_size(&w->decoder) +
           w->renderer.rows.size + w->renderer.planes.size + w->renderer.previous.size;
}

void gr_release_workspace(gr_workspace *w)
{
    free(w->record.data);
    free(w->pair.data);
    gr_release_decoder_memory(&w->decoder);
    free(w->renderer.rows.data);
    free(w->renderer.planes.data);
    free(w->renderer.previous.data);
    memset(w, 0, sizeof *w);
}

static bool render_views(const gr_pixels *pixels, const gr_outputs *outputs, size_t i,
                         gr_workspace *workspace, char *message)
{
    bool done = true;
    for (size_t v = 0; done && v < outputs->view_count; v++)
        done = gr_render(pixels, outputs->views + v, i, &workspace->renderer);
    gr_finish_stores();
    return done || gr_fail(message, GR_NO_MEMORY);
}

bool gr_render_jpeg(const gr_jpeg *jpeg, const gr_outputs *outputs, size_t i,
                    gr_workspace *workspace, char *message)
{
    gr_pixels pixels = gr_pixels_needed(outputs->views, outputs->view_count, i, 8);
    return gr_jpeg_decode(jpeg, &pixels, &workspace->decoder, message) &&
           render_views(&pixels, outputs, i, workspace, message);
}

/* The box that the views need of HWC levels, where it lies. False if it is not inside them. */
static bool find_box(const uint8_t *levels, int64_t width, int64_t height, int reduction,
                     const gr_outputs *outputs, size_t i, gr_pixels *pixels)
{
    *pixels = gr_pixels_needed(outputs->views, outputs->view_count, i, reduction);
    const gr_box box = pixels->box;
    if (pixels->reduction != reduction || box.x + box.width > width || box.y + box.height > height)
        return false;
    pixels->format = pixels->format == GR_GREY ? GR_GREY : GR_RGB;
    pixels->stride = (size_t)width * pixels->format;
    pixels->first = levels + (size_t)box.y * pixels->stride + (size_t)box.x * pixels->format;
    return true;
}

bool gr_render_levels(const uint8_t *data, int64_t width, int64_t height,
                      const gr_outputs *outputs, size_t i, gr_workspace *workspace, char *message)
{
    gr_pixels pixels;
    if (!find_box(data, width, height, 1, outputs, i, &pixels))
        return gr_fail(message, "the crop lies outside the image");
    const size_t rows = (size_t)pixels.box.height, row = (size_t)pixels.box.width * pixels.format;
    const uint8_t *end = pixels.first + (rows - 1) * pixels.stride + row;
    if (data + (size_t)height * pixels.stride - end < GR_SLACK) { /* which the kernels may read */
        gr_scratch *copy = &workspace->decoder.pixels;
        if (!gr_reserve(copy, rows * row + GR_SLACK))
            return gr_fail(message, GR_NO_MEMORY);
        for (size_t y = 0; y < rows; y++)
            memcpy(copy->data + y * row, pixels.first + y * pixels.stride, row);
        pixels.first = copy->data;
        pixels.stride = row;
    }
    return render_views(&pixels, outputs, i, workspace, message);
}

/* From seek points. If this fails, the usual way may yet succeed, or will say why not. */
static bool render_patch(const gr_job *job, const gr_outputs *outputs, size_t i,
                         gr_workspace *workspace, char *message)
{
    const gr_record_ref *record = job->records + i;
    if (!job->seek_index.block || record->width <= 0)
        return false;
    gr_pixels pixels = gr_pixels_needed(outputs->views, outputs->view_count, i, 8);
    gr_jpeg jpeg;
    return gr_is_patch(record, &pixels) &&
           gr_read_patch(&job->seek_index, &job->files, record, &pixels, &workspace->record,
                         &workspace->decoder, &jpeg, &workspace->reading_seconds) &&
           gr_jpeg_decode(&jpeg, &pixels, &workspace->decoder, message) &&
           render_views(&pixels, outputs, i, workspace, message);
}

static bool process(const gr_job *job, const gr_outputs *outputs, size_t i, gr_workspace *workspace)
{
    char message[GR_MESSAGE_SIZE];
    const gr_cached cached = job->cached ? job->cached[i] : (gr_cached){0};
    if (!cached.entry && render_patch(job, outputs, i, workspace, message))
        return true;
    if (!gr_is_cached(&cached)) {
        gr_jpeg jpeg;
        const bool read = gr_read_jpeg(&job->files, job->records + i, &workspace->record, &jpeg,
                                       &workspace->reading_seconds);
        if (!read || !gr_cache_jpeg(&cached, &jpeg, &workspace->decoder))
            return read && gr_render_jpeg(&jpeg, outputs, i, workspace, message);
    }
    gr_pixels pixels;
    return find_box(cached.entry->levels, cached.width, cached.height, cached.reduction, outputs, i,
                    &pixels) &&
           render_views(&pixels, outputs, i, workspace, message);
}

static bool process_pair(const gr_job *job, const size_t pair[2], gr_workspace *workspace)
{
    const gr_view *view = job->outputs.views;
    const size_t size = view->image_size / view->output.item_size;
    const int64_t *edges[2] = {gr_last_pass(view, pair[0])->size,
                               gr_last_pass(view, pair[1])->size};
    if (job->records[pair[1]].width <= 0 || edges[0][0] != edges[1][0] ||
        !gr_reserve(&workspace->pair, 2 * size))
        return false;
    for (size_t side = 0; side < 2; side++) {
        gr_view levels = *view;
        levels.output =
            (gr_output){.channels = view->output.channels, .planar = true, .item_size = 1};
        levels.out = workspace->pair.data + side * size;
        levels.image_size = levels.erasure.count = 0;
        if (!process(job, &(gr_outputs){&levels, 1}, pair[side], workspace))
            return false;
    }
    return gr_store_mixed(workspace->pair.data, job->mix, view, pair, &workspace->renderer.rows);
}

void gr_process_record(const gr_job *job, size_t i, gr_workspace *workspace)
{
    const size_t partner = job->mix ? job->count - 1 - i : i;
    const double start = gr_now();
    workspace->reading_seconds = 0;
    if (i == partner)
        job->done[i] = process(job, &job->outputs, i, workspace);
    else if (i < partner)
        job->done[i] = job->done[partner] = process_pair(job, (size_t[]){i, partner}, workspace);
    workspace->rendering_seconds = gr_now() - start - workspace->reading_seconds;
}
