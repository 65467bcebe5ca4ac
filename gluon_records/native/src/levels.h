/* Handing a box of an image that is already decoded to rendering. */
#ifndef GR_LEVELS_H
#define GR_LEVELS_H

#include "pixels.h"

/* HWC levels. With `has_slack`, GR_SLACK bytes may be read after them. */
typedef struct {
    const uint8_t *data;
    int64_t width, height;
    bool has_slack;
} gr_levels;

/* Completes `pixels`, whose format tells the channels. Only their box is copied, if anything is. */
bool gr_cut_levels(const gr_levels *image, gr_pixels *pixels, gr_scratch *scratch, char *message);

#endif
