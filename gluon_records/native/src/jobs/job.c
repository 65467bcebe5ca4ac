#include "job.h"

#include <string.h>

#include "../render/needs.h"
#include "canvas.h"

/* All of a workspace's memory but the decoder's. */
#define SCRATCHES(X)                                                                               \
    X(encoded) X(staged) X(canvas) X(renderer.rows) X(renderer.planes) X(renderer.previous)        \
    X(renderer.read_rows) X(renderer.values)

size_t gr_workspace_size(const gr_workspace *workspace)
{
    size_t size = gr_decoder_memory_size(&workspace->decoder);
#define ADD(name) size += workspace->name.size;
    SCRATCHES(ADD)
    return size;
}

void gr_release_workspace(gr_workspace *workspace)
{
    gr_release_decoder_memory(&workspace->decoder);
#define FREE(name) free(workspace->name.data);
    SCRATCHES(FREE)
    memset(workspace, 0, sizeof *workspace);
}

void gr_release_job(gr_job *job)
{
    free(job->images);
    free(job->groups);
    free(job->views);
    free(job->overlays);
}

static bool render_views(const gr_pixels *pixels, const gr_view *views, size_t view_count,
                         gr_workspace *workspace, char *message)
{
    bool done = true;
    for (size_t v = 0; done && v < view_count; v++)
        done = gr_render(pixels, views + v, &workspace->renderer);
    gr_finish_stores();
    return done || gr_fail(message, GR_NO_MEMORY);
}

bool gr_render_encoded(const gr_encoded *encoded, const gr_view *views, size_t view_count,
                       gr_workspace *workspace, char *message)
{
    gr_pixels pixels = gr_pixels_needed(views, view_count, gr_most_reduction(encoded));
    gr_ease_decoding(views, view_count, &pixels, &workspace->renderer);
    return gr_decode_box(encoded, &pixels, &workspace->decoder, message) &&
           render_views(&pixels, views, view_count, workspace, message);
}

/* The box that the views need of HWC levels, where it lies. False if it is not inside them. */
static bool find_box(const uint8_t *levels, int64_t width, int64_t height, int reduction,
                     const gr_view *views, size_t view_count, gr_pixels *pixels)
{
    *pixels = gr_pixels_needed(views, view_count, reduction);
    const gr_box box = pixels->box;
    if (pixels->reduction != reduction || box.x + box.width > width || box.y + box.height > height)
        return false;
    pixels->format = pixels->format == GR_GREY ? GR_GREY : GR_RGB;
    pixels->stride = (size_t)width * pixels->format;
    pixels->first = levels + (size_t)box.y * pixels->stride + (size_t)box.x * pixels->format;
    return true;
}

bool gr_render_levels(const uint8_t *data, int64_t width, int64_t height, const gr_view *views,
                      size_t view_count, gr_workspace *workspace, char *message)
{
    gr_pixels pixels;
    if (!find_box(data, width, height, 1, views, view_count, &pixels))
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
    return render_views(&pixels, views, view_count, workspace, message);
}

/* From seek points. If this fails, the usual way may yet succeed, or will say why not. */
static bool render_patch(const gr_job *job, const gr_image_range *range, const gr_view *views,
                         size_t view_count, gr_workspace *workspace)
{
    char message[GR_MESSAGE_SIZE];
    if (!job->seek_index.block || !gr_is_jpeg(range->kind))
        return false;
    gr_pixels pixels = gr_pixels_needed(views, view_count, 8);
    if (!gr_is_patch(range, &pixels))
        return false;
    gr_ease_decoding(views, view_count, &pixels, &workspace->renderer);
    gr_encoded patch;
    return gr_read_patch(&job->seek_index, &job->files, range, &pixels, &workspace->encoded,
                         &workspace->decoder, &patch, &workspace->reading_seconds) &&
           gr_decode_box(&patch, &pixels, &workspace->decoder, message) &&
           render_views(&pixels, views, view_count, workspace, message);
}

/* Renders `views`, which are the image's or stand in for them, from the cache or from the file. */
static bool render_stored(const gr_job *job, const gr_image *image, const gr_view *views,
                          gr_workspace *workspace)
{
    char message[GR_MESSAGE_SIZE];
    const gr_cached *cached = &image->cached;
    const size_t count = image->view_count;
    if (!cached->entry && render_patch(job, image->range, views, count, workspace))
        return true;
    if (!gr_is_cached(cached)) {
        gr_encoded encoded;
        if (!gr_read_image(&job->files, image->range, &workspace->encoded, &encoded,
                           &workspace->reading_seconds))
            return false;
        if (!gr_cache_image(cached, &encoded, &workspace->decoder))
            return gr_render_encoded(&encoded, views, count, workspace, message);
    }
    gr_pixels pixels;
    return find_box(cached->entry->levels, cached->width, cached->height, cached->reduction, views,
                    count, &pixels) &&
           render_views(&pixels, views, count, workspace, message);
}

/* Makes only the box of the canvas that `views` need, from the parts of tiles that lie in it. */
static bool render_canvas(const gr_job *job, const gr_image *image, const gr_view *views,
                          gr_workspace *workspace)
{
    gr_pixels pixels = gr_pixels_needed(views, image->view_count, 1);
    gr_ease_decoding(views, image->view_count, &pixels, &workspace->renderer);
    if (!gr_start_canvas(image, job->canvas_fill, &pixels, &workspace->canvas))
        return false;
    for (const gr_image *tile = image->tiles; tile < image->tiles + image->tile_count; tile++) {
        gr_view part;
        gr_plan plan;
        const bool is_visible = gr_view_of_tile(tile, &pixels, &workspace->canvas, &part, &plan);
        if (is_visible && !render_stored(job, tile, &part, workspace))
            return false;
    }
    char message[GR_MESSAGE_SIZE];
    return render_views(&pixels, views, image->view_count, workspace, message);
}

static bool render_image(const gr_job *job, const gr_image *image, const gr_view *views,
                         gr_workspace *workspace)
{
    if (!image->view_count)
        return true;
    return image->range ? render_stored(job, image, views, workspace)
                        : render_canvas(job, image, views, workspace);
}

/* Renders every view of a group to its `out`. False also if one has none. */
static bool fill_outputs(const gr_job *job, const gr_image *leader, gr_workspace *workspace)
{
    for (const gr_image *image = leader; image; image = image->next) {
        for (size_t v = 0; v < image->view_count; v++)
            if (!image->views[v].out)
                return false;
        if (!render_image(job, image, image->views, workspace))
            return false;
        for (const gr_view *view = image->views; view < image->views + image->view_count; view++)
            if (view->output.frame.row_pitch)
                gr_pad_frame(job->padding, (size_t)gr_size_of(view)[1], &view->output, view->out);
    }
    return true;
}

static bool is_mixed_pair(const gr_image *leader)
{
    const gr_image *partner = leader->next;
    const bool are_two = partner && !partner->next;
    return are_two && leader->view_count == 1 && partner->view_count == 1 &&
           gr_mix_each_other(leader->views, partner->views, leader->overlays);
}

/* The quick way for Mixup and CutMix: both are rendered as levels, and stored only once. */
static bool render_mixed_pair(const gr_job *job, const gr_image *leader, gr_workspace *workspace)
{
    const gr_image *pair[2] = {leader, leader->next};
    const gr_view *views[2] = {pair[0]->views, pair[1]->views};
    const size_t size = views[0]->image_size / views[0]->output.item_size;
    if (!gr_reserve(&workspace->staged, 2 * size))
        return false;
    for (size_t side = 0; side < 2; side++) {
        gr_view levels = *views[side];
        levels.output =
            (gr_output){.channels = levels.output.channels, .planar = true, .item_size = 1};
        levels.out = workspace->staged.data + side * size;
        levels.erasure.count = 0;
        if (!render_image(job, pair[side], &levels, workspace))
            return false;
    }
    return gr_store_mixed(workspace->staged.data, leader->overlays, views,
                          &workspace->renderer.rows);
}

/* Gives each of a group's views a place in the workspace. */
static bool stage_views(const gr_image *leader, gr_scratch *staged)
{
    size_t total = 0;
    for (const gr_image *image = leader; image; image = image->next)
        for (size_t v = 0; v < image->view_count; v++)
            total += gr_round_up(image->views[v].image_size, 64);
    if (!gr_reserve(staged, total))
        return false;
    uint8_t *next = staged->data;
    for (const gr_image *image = leader; image; image = image->next)
        for (gr_view *view = image->views; view < image->views + image->view_count; view++) {
            view->filled = view->out;
            view->out = next;
            view->output.past_cache = false;
            next += gr_round_up(view->image_size, 64);
        }
    return true;
}

/* For any items: all views are rendered aside, and then put in their places. */
static bool render_and_overlay(const gr_job *job, const gr_image *leader, gr_workspace *workspace)
{
    if (!stage_views(leader, &workspace->staged) || !fill_outputs(job, leader, workspace))
        return false;
    for (const gr_image *image = leader; image; image = image->next)
        for (const gr_view *view = image->views; view < image->views + image->view_count; view++)
            if (view->filled)
                memcpy(view->filled, view->out, view->image_size);
    for (const gr_overlay *overlay = leader->overlays; overlay; overlay = overlay->next)
        gr_lay_over(overlay);
    return true;
}

/* The progress that all of the group's images have made. */
static int render_group(const gr_job *job, const gr_image *leader, gr_workspace *workspace)
{
    if (!leader->overlays)
        return fill_outputs(job, leader, workspace) ? GR_DONE : GR_WAITING;
    if (!gr_can_lay_over(leader->overlays))
        return fill_outputs(job, leader, workspace) ? GR_FILLED : GR_WAITING;
    if (is_mixed_pair(leader))
        return render_mixed_pair(job, leader, workspace) ? GR_DONE : GR_WAITING;
    return render_and_overlay(job, leader, workspace) ? GR_DONE : GR_WAITING;
}

void gr_process_group(const gr_job *job, size_t number, gr_workspace *workspace)
{
    const double start = gr_now();
    workspace->reading_seconds = 0;
    const int progress = render_group(job, job->groups[number], workspace);
    for (const gr_image *image = job->groups[number]; image; image = image->next)
        job->progress[image - job->images] = (uint8_t)progress;
    workspace->rendering_seconds = gr_now() - start - workspace->reading_seconds;
}
