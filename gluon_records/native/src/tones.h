/* Colour changes on a planar 8-bit image, with the float32 arithmetic of images/tones.py. */
#ifndef GR_TONES_H
#define GR_TONES_H

#include <stddef.h>
#include <stdint.h>

enum { GR_KEEP, GR_BRIGHTNESS, GR_CONTRAST, GR_SATURATION, GR_HUE, GR_SHIFT };

typedef struct {
    float kind, values[3];
} gr_tone;

/* `planes` holds `channels` planes of `pixels` levels each. */
void gr_apply_tones(const gr_tone *tones, size_t count, uint8_t *planes, size_t pixels,
                    int channels);

#endif
