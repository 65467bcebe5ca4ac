/* Takes the rows of levels that a resampler makes, puts padding around them, and stores them. */
#ifndef GR_SINK_H
#define GR_SINK_H

#include "store.h"

typedef struct {
    const gr_output *output;
    uint8_t *out;
    gr_box whole, inner; /* what is stored, and the part of it that is not padding */
    uint8_t fill[3];

    /* `gr_open_sink` sets the others. */
    uint8_t *band; /* in which rows are padded and gathered, or NULL if they need neither */
    size_t band_rows; /* a power of two */
    size_t gathered, stored;
} gr_sink;

/* Stores the padding above the rows. False if memory runs out. */
bool gr_open_sink(gr_sink *sink, gr_scratch *scratch);

/* `levels` holds the next `count` rows of the inner box for each channel, `pitch` apart. */
void gr_put_rows(gr_sink *sink, const uint8_t *levels, size_t pitch, size_t count);

/* Stores the padding below the rows. */
void gr_close_sink(gr_sink *sink);

/* Whether the output is just the inner box's levels, which may then be written there directly. */
static inline bool gr_takes_levels(const gr_sink *sink)
{
    return !sink->band && !sink->output->table;
}

/* Whether it also has them in planes. */
static inline bool gr_takes_planes(const gr_sink *sink)
{
    return gr_takes_levels(sink) && (sink->output->planar || sink->output->channels == 1);
}

/* For such a sink: where a row goes in the first plane, and how far apart the planes lie. */
static inline uint8_t *gr_sink_row(const gr_sink *sink, size_t row)
{
    return sink->out + row * gr_row_pitch(sink->output, (size_t)sink->whole.width);
}

static inline size_t gr_sink_pitch(const gr_sink *sink)
{
    return gr_plane_pitch(sink->output, (size_t)(sink->whole.width * sink->whole.height));
}

#endif
