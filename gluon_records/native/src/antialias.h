/* Resampling with a triangle as wide as the reduction, like Pillow's bilinear filter. */
#ifndef GR_ANTIALIAS_H
#define GR_ANTIALIAS_H

#include "render.h"

/* Decodes the source window, and writes the plan's image as planes. Padding is left unset. */
bool gr_render_antialiased(const uint8_t *data, size_t size, const gr_plan *plan, int channels,
                           uint8_t *planes, gr_workspace *workspace, char *message);

#endif
