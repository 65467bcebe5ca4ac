/* Turning levels into the values of the batch. */
#ifndef GR_STORE_H
#define GR_STORE_H

#include "../kernels/operands.h"

/* An output of this size is gone from the cache before it is used. */
#define GR_LARGE_OUTPUT (4 << 20)

/* So many pixels' values stay in the nearest cache between two kernels. */
#define GR_STRETCH 256

/* A guess at a table of floats: (level / divisor - mean) / deviation. */
typedef struct {
    float divisor, mean, deviation;
} gr_formula;

/* Where an image of `width` lies in a larger one: the pixels from one of its rows to the next, and
 * from one of its planes to the next. All are 0 for an image that has its memory to itself. */
typedef struct {
    size_t width, row_pitch, plane_pitch;
} gr_frame;

typedef struct {
    int channels;         /* 1 or 3 */
    bool planar;          /* CHW, not HWC */
    const uint8_t *table; /* 256 items for each channel, or NULL to store the levels */
    size_t item_size;     /* 1, 2, 4 or 8 */
    bool can_blend;       /* the items are float32 or float16 */
    bool rounds_products; /* of a blend of float16, to that type */
    bool past_cache;      /* the batch is too large to stay in it */
    bool computed;        /* from `factors`, and not looked up */
    gr_factors factors[3];
    gr_frame frame;
} gr_output;

/* The pixels from one row to the next, in the output of an image of `width`. */
static inline size_t gr_row_pitch(const gr_output *output, size_t width)
{
    return output->frame.row_pitch ? output->frame.row_pitch : width;
}

/* The same from one plane to the next, for an image of `area`. */
static inline size_t gr_plane_pitch(const gr_output *output, size_t area)
{
    return output->frame.row_pitch ? output->frame.plane_pitch : area;
}

/* Whether its items have the size of a float16 or a float32. */
static inline bool gr_may_hold_floats(const gr_output *output)
{
    return output->item_size == 2 || output->item_size == 4;
}

/* Forgets a table that gives each level itself, since a copy is far quicker. */
void gr_drop_idle_table(gr_output *output);

/* Keeps `formulas`, which are quicker than the table, only if they give its every bit. */
void gr_adopt_formulas(gr_output *output, const gr_formula *formulas);

/* `levels` holds `rows` rows from `y` on for each channel, `pitch` apart. `out` is the image's
 * start. */
void gr_store_rows(const uint8_t *levels, size_t pitch, size_t width, size_t height, size_t y,
                   size_t rows, const gr_output *output, uint8_t *out);

/* The same from float32 values, for the pixels of an image of `area` from number `first` on. */
void gr_store_values(const float *values, size_t pitch, size_t area, size_t first, size_t count,
                     const gr_output *output, uint8_t *out);

/* Writes the item `value` to all of a frame that lies to the right of its image, or below it. */
void gr_pad_frame(const uint8_t *value, size_t height, const gr_output *output, uint8_t *out);

/* Call this before another thread may read what was stored. */
void gr_finish_stores(void);

#endif
