/* From a PNG's unfiltered rows to the levels that OpenCV gives, or to a mask's numbers. */
#ifndef GR_PNG_COLOURS_H
#define GR_PNG_COLOURS_H

#include "../../pixels.h"
#include "chunks.h"

typedef struct {
    gr_png_header header;
    gr_format format;
    bool changes_nothing;  /* whether unfiltered rows are in that format already */
    uint8_t table[256][4]; /* for pixels of one sample: the result for each number */
} gr_png_conversion;

/* False for the greys of colours that libpng computes in another way. */
bool gr_png_choose_conversion(const gr_png *png, gr_format format, bool is_mask,
                              gr_png_conversion *conversion);

/* Converts `count` pixels from the `first` of a row. Their results lie `spacing` bytes apart. */
void gr_png_convert(const gr_png_conversion *conversion, const uint8_t *row, size_t first,
                    size_t count, uint8_t *out, size_t spacing);

#endif
