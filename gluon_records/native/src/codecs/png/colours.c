#include "colours.h"

#include "../../platform/compiler.h"
#include "unfilter.h"

/* As libpng rounds the weights 0.299 and 0.587 that OpenCV gives it. */
static inline uint8_t grey_of(unsigned red, unsigned green, unsigned blue)
{
    return (uint8_t)((9797 * red + 19234 * green + 3737 * blue) >> 15);
}

static bool has_three_colours(const gr_png_header *header)
{
    return header->colours == GR_PNG_RGB || header->colours == GR_PNG_RGBA;
}

static void fill_with_levels(gr_png_conversion *conversion, size_t largest, size_t factor)
{
    for (size_t number = 0; number <= largest; number++)
        memset(conversion->table[number], (int)(number * factor), 4);
}

/* A number past the palette's end is black. */
static void fill_with_palette(gr_png_conversion *conversion, const gr_png *png)
{
    memset(conversion->table, 0, sizeof conversion->table);
    for (size_t number = 0; number < png->palette_size; number++) {
        const uint8_t *colour = png->palette + 3 * number;
        if (conversion->format == GR_GREY)
            conversion->table[number][0] = grey_of(colour[0], colour[1], colour[2]);
        else
            memcpy(conversion->table[number], colour, 3);
    }
}

bool gr_png_choose_conversion(const gr_png *png, gr_format format, bool is_mask,
                              gr_png_conversion *conversion)
{
    const gr_png_header *header = &png->header;
    const bool uses_palette = header->colours == GR_PNG_INDEXED && !is_mask;
    const bool has_colours = uses_palette || has_three_colours(header);
    if (has_colours && format == GR_GREY && (png->has_colour_space || header->depth > 8))
        return false;
    const bool has_bytes = header->depth == 8;
    const bool is_grey = header->pixel_bits == 8 && !uses_palette;
    conversion->header = *header;
    conversion->format = format;
    conversion->changes_nothing = (format == GR_GREY && is_grey) ||
                                  (format == GR_RGBX && has_bytes && has_three_colours(header));
    if (uses_palette)
        fill_with_palette(conversion, png);
    else if (!has_colours) {
        const size_t largest = header->depth < 8 ? (1u << header->depth) - 1 : 255;
        fill_with_levels(conversion, largest, is_mask ? 1 : 255 / largest);
    }
    return true;
}

#define GROUP 8 /* pixels, for which the compiler writes the loop out */

/* Neighbouring pixels of one byte each. Returns how many it has converted. */
GR_INLINE size_t look_up_groups(gr_format format, const gr_png_conversion *conversion,
                                const uint8_t *numbers, size_t count, uint8_t *out)
{
    size_t done = 0;
    for (; done + GROUP <= count; done += GROUP)
        for (size_t n = 0; n < GROUP; n++)
            memcpy(out + (done + n) * format, conversion->table[numbers[done + n]], format);
    return done;
}

/* Of a sample of 16 bits, only the upper 8 are kept. They come first. */
GR_INLINE void convert_as(gr_format format, const gr_png_conversion *conversion,
                          const uint8_t *row, size_t first, size_t count, uint8_t *out,
                          size_t spacing)
{
    const size_t depth = conversion->header.depth, end = first + count;
    const size_t step = gr_png_step(conversion->header.pixel_bits / 8), sample = depth / 8;
    if (conversion->header.pixel_bits == 8 && spacing == (size_t)format) {
        const size_t done = look_up_groups(format, conversion, row + first, count, out);
        first += done;
        out += done * format;
    }
    if (depth < 8)
        for (size_t x = first; x < end; x++, out += spacing) {
            const size_t bit = x * depth, shift = 8 - depth - bit % 8;
            memcpy(out, conversion->table[row[bit / 8] >> shift & ((1u << depth) - 1)], format);
        }
    else if (!has_three_colours(&conversion->header))
        for (size_t x = first; x < end; x++, out += spacing)
            memcpy(out, conversion->table[row[x * step]], format);
    else
        for (size_t x = first; x < end; x++, out += spacing) {
            const uint8_t *pixel = row + x * step;
            const uint8_t red = pixel[0], green = pixel[sample], blue = pixel[2 * sample];
            if (format == GR_GREY)
                out[0] = grey_of(red, green, blue);
            else
                out[0] = red, out[1] = green, out[2] = blue;
        }
}

void gr_png_convert(const gr_png_conversion *conversion, const uint8_t *row, size_t first,
                    size_t count, uint8_t *out, size_t spacing)
{
    if (conversion->format == GR_GREY)
        convert_as(GR_GREY, conversion, row, first, count, out, spacing);
    else if (conversion->format == GR_RGB)
        convert_as(GR_RGB, conversion, row, first, count, out, spacing);
    else
        convert_as(GR_RGBX, conversion, row, first, count, out, spacing);
}
