#include "sink.h"

#include <string.h>

#include "boxes.h"

#define CACHE_LINE 64
/* Setting up a store costs as much as a short row does, so narrow rows are gathered. */
#define FEWEST_PIXELS 128

/* Only whole lines can be stored past the cache. This is 1 if no number of rows gives those. */
static size_t rows_in_whole_lines(const gr_sink *sink)
{
    const size_t row_size = (size_t)sink->whole.width * sink->output->item_size;
    const size_t plane_size = row_size * (size_t)sink->whole.height;
    size_t rows = 1;
    const bool streams = sink->output->past_cache && sink->output->computed;
    if (streams && !sink->output->frame.row_pitch && plane_size % CACHE_LINE == 0)
        while (rows * row_size % CACHE_LINE)
            rows *= 2;
    return rows;
}

static bool is_padded(const gr_sink *sink)
{
    return !gr_box_contains(sink->inner, sink->whole);
}

static size_t band_pitch(const gr_sink *sink)
{
    return sink->band_rows * (size_t)sink->whole.width;
}

static uint8_t *next_row(const gr_sink *sink, int channel)
{
    return sink->band + (size_t)channel * band_pitch(sink) +
           sink->gathered * (size_t)sink->whole.width;
}

static void store(gr_sink *sink, const uint8_t *levels, size_t pitch, size_t count)
{
    gr_store_rows(levels, pitch, (size_t)sink->whole.width, (size_t)sink->whole.height,
                  sink->stored, count, sink->output, sink->out);
    sink->stored += count;
}

static void finish_row(gr_sink *sink)
{
    sink->gathered++;
    const bool is_last = sink->stored + sink->gathered == (size_t)sink->whole.height;
    if (sink->gathered == sink->band_rows || is_last) {
        store(sink, sink->band, band_pitch(sink), sink->gathered);
        sink->gathered = 0;
    }
}

static void put_padding(gr_sink *sink, int64_t rows)
{
    for (int64_t row = 0; row < rows; row++) {
        for (int c = 0; c < sink->output->channels; c++)
            memset(next_row(sink, c), sink->fill[c], (size_t)sink->whole.width);
        finish_row(sink);
    }
}

bool gr_open_sink(gr_sink *sink, gr_scratch *scratch)
{
    sink->band = NULL;
    sink->band_rows = rows_in_whole_lines(sink);
    sink->gathered = sink->stored = 0;
    while (sink->output->table && band_pitch(sink) < FEWEST_PIXELS)
        sink->band_rows *= 2;
    if (sink->band_rows == 1 && !is_padded(sink))
        return true;
    const size_t pitch = band_pitch(sink);
    if (!gr_reserve(scratch, pitch * (size_t)sink->output->channels))
        return false;
    sink->band = scratch->data;
    if (!is_padded(sink))
        return true;
    for (int c = 0; c < sink->output->channels; c++) /* the margins at both sides then stay */
        memset(next_row(sink, c), sink->fill[c], pitch);
    put_padding(sink, sink->inner.y - sink->whole.y);
    return true;
}

void gr_put_rows(gr_sink *sink, const uint8_t *levels, size_t pitch, size_t count)
{
    const bool are_whole_bands = !sink->gathered && !(count & (sink->band_rows - 1));
    if (!sink->band || (are_whole_bands && !is_padded(sink))) {
        store(sink, levels, pitch, count);
        return;
    }
    const size_t width = (size_t)sink->inner.width, left = (size_t)(sink->inner.x - sink->whole.x);
    for (size_t row = 0; row < count; row++, levels += width) {
        for (int c = 0; c < sink->output->channels; c++)
            memcpy(next_row(sink, c) + left, levels + (size_t)c * pitch, width);
        finish_row(sink);
    }
}

void gr_close_sink(gr_sink *sink)
{
    put_padding(sink, sink->whole.y + sink->whole.height - (sink->inner.y + sink->inner.height));
}
