/* Arithmetic on boxes of pixels. */
#ifndef GR_BOXES_H
#define GR_BOXES_H

#include "../pixels.h"

static inline int64_t gr_smaller(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static inline int64_t gr_larger(int64_t one, int64_t other)
{
    return one > other ? one : other;
}

/* All of an image of `size`. */
static inline gr_box gr_whole_box(const int64_t size[2])
{
    return (gr_box){0, 0, size[0], size[1]};
}

static inline size_t gr_box_area(gr_box box)
{
    return (size_t)(box.width * box.height);
}

static inline bool gr_box_contains(gr_box outer, gr_box inner)
{
    return inner.x >= outer.x && inner.x + inner.width <= outer.x + outer.width &&
           inner.y >= outer.y && inner.y + inner.height <= outer.y + outer.height;
}

/* If they share no pixel, it is the corner of `one`, with no width and no height. */
static inline gr_box gr_box_intersection(gr_box one, gr_box other)
{
    const int64_t x = gr_larger(one.x, other.x), y = gr_larger(one.y, other.y);
    const int64_t width = gr_smaller(one.x + one.width, other.x + other.width) - x;
    const int64_t height = gr_smaller(one.y + one.height, other.y + other.height) - y;
    return width > 0 && height > 0 ? (gr_box){x, y, width, height} : (gr_box){one.x, one.y, 0, 0};
}

/* The smallest box that contains both. */
static inline gr_box gr_box_union(gr_box one, gr_box other)
{
    const int64_t x = gr_smaller(one.x, other.x), y = gr_smaller(one.y, other.y);
    return (gr_box){x, y, gr_larger(one.x + one.width, other.x + other.width) - x,
                    gr_larger(one.y + one.height, other.y + other.height) - y};
}

#endif
