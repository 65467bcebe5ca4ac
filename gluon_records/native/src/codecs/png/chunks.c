#include "chunks.h"

#include "../../io/crc.h"

#define HEADER_LENGTH 13
#define LONGEST_EDGE 1000000 /* as in libpng */
#define MOST_COLOURS 256

static const struct {
    const char *name;
    size_t length;
} fixed_lengths[] = {{"gAMA", 4}, {"cHRM", 32}, {"sRGB", 1}, {"pHYs", 9}};

static bool is_intact(const uint8_t *chunk, size_t length)
{
    return gr_crc32(chunk + 4, 4 + length) == gr_png_number(chunk + GR_PNG_CHUNK_HEAD + length);
}

/* 0 if there is no such kind of pixel. */
static size_t samples_of(int colours, size_t depth)
{
    const bool is_packed = depth == 1 || depth == 2 || depth == 4;
    const bool has_whole_bytes = depth == 8 || depth == 16;
    switch (colours) {
    case GR_PNG_GREY:
        return is_packed || has_whole_bytes;
    case GR_PNG_INDEXED:
        return is_packed || depth == 8;
    case GR_PNG_GREY_ALPHA:
        return has_whole_bytes ? 2 : 0;
    case GR_PNG_RGB:
        return has_whole_bytes ? 3 : 0;
    case GR_PNG_RGBA:
        return has_whole_bytes ? 4 : 0;
    default:
        return 0;
    }
}

static bool is_possible_edge(size_t edge)
{
    return edge > 0 && edge <= LONGEST_EDGE;
}

bool gr_png_read_header(const uint8_t *file, gr_png_header *header)
{
    const uint8_t *chunk = file + GR_PNG_SIGNATURE_SIZE, *data = chunk + GR_PNG_CHUNK_HEAD;
    const bool is_header = gr_png_number(chunk) == HEADER_LENGTH && gr_png_chunk_is(chunk, "IHDR");
    if (!is_header || !is_intact(chunk, HEADER_LENGTH))
        return false;
    const size_t depth = data[8];
    const int colours = data[9], compression = data[10], filtering = data[11], interlace = data[12];
    *header = (gr_png_header){
        .width = gr_png_number(data),
        .height = gr_png_number(data + 4),
        .colours = (gr_png_colours)colours,
        .depth = depth,
        .pixel_bits = depth * samples_of(colours, depth),
        .is_interlaced = interlace,
    };
    const bool has_known_methods = !compression && !filtering && interlace <= 1;
    return has_known_methods && header->pixel_bits && is_possible_edge(header->width) &&
           is_possible_edge(header->height);
}

/* `names` has some names, back to back. */
static bool is_one_of(const uint8_t *chunk, const char *names)
{
    for (; *names; names += 4)
        if (gr_png_chunk_is(chunk, names))
            return true;
    return false;
}

static bool is_capital(uint8_t letter)
{
    return letter >= 'A' && letter <= 'Z';
}

static bool is_letter(uint8_t letter)
{
    return is_capital((uint8_t)(letter & ~0x20));
}

bool gr_png_is_ordinary(const uint8_t *chunk)
{
    const uint8_t *name = chunk + 4;
    if (is_capital(name[0]))
        return is_one_of(chunk, "IDAT" "PLTE" "IEND");
    const bool is_name =
        is_letter(name[0]) && is_letter(name[1]) && is_capital(name[2]) && is_letter(name[3]);
    return is_name && !is_one_of(chunk, "acTL" "fcTL" "fdAT");
}

static bool has_colours(const gr_png_header *header)
{
    return header->colours != GR_PNG_GREY && header->colours != GR_PNG_GREY_ALPHA;
}

static bool take_palette(const uint8_t *chunk, size_t length, gr_png *png)
{
    const bool is_expected = has_colours(&png->header) && !png->palette && !png->first_data_chunk;
    png->palette = chunk + GR_PNG_CHUNK_HEAD;
    png->palette_size = length / 3;
    return is_expected && length && length % 3 == 0 && png->palette_size <= MOST_COLOURS;
}

/* Whether a keyword is followed by the only method of compression that there is. */
static bool is_deflated(const uint8_t *data, size_t length)
{
    const uint8_t *keyword_end = memchr(data, 0, length);
    return keyword_end && keyword_end + 1 < data + length && !keyword_end[1];
}

/* For the chunks that change no pixel here, but whose damage OpenCV or Pillow would report. */
static bool has_its_form(const uint8_t *chunk, size_t length, const gr_png *png)
{
    const bool is_indexed = png->header.colours == GR_PNG_INDEXED;
    const size_t colour_size = has_colours(&png->header) ? 6 : 2;
    if (gr_png_chunk_is(chunk, "bKGD"))
        return length == (is_indexed ? 1 : colour_size);
    if (gr_png_chunk_is(chunk, "tRNS"))
        return is_indexed ? length <= MOST_COLOURS : length == colour_size;
    if (is_one_of(chunk, "zTXt" "iCCP"))
        return is_deflated(chunk + GR_PNG_CHUNK_HEAD, length);
    for (size_t n = 0; n < sizeof fixed_lengths / sizeof *fixed_lengths; n++)
        if (gr_png_chunk_is(chunk, fixed_lengths[n].name))
            return length == fixed_lengths[n].length;
    return true;
}

static bool take_chunk(const uint8_t *chunk, size_t length, bool follows_data, gr_png *png)
{
    if (gr_png_chunk_is(chunk, "IDAT")) {
        if (png->first_data_chunk && !follows_data)
            return false;
        if (!png->first_data_chunk)
            png->first_data_chunk = chunk;
        png->data_size += length;
        return true;
    }
    if (gr_png_chunk_is(chunk, "PLTE"))
        return take_palette(chunk, length, png);
    png->has_colour_space |= is_one_of(chunk, "gAMA" "sRGB" "iCCP" "cHRM" "cICP");
    return has_its_form(chunk, length, png);
}

bool gr_png_read_chunks(const gr_encoded *image, gr_png *png)
{
    *png = (gr_png){0};
    if (image->size < GR_PNG_HEADER_END || !gr_png_read_header(image->data, &png->header))
        return false;
    bool follows_data = false;
    for (size_t at = GR_PNG_HEADER_END; image->size - at >= GR_PNG_CHUNK_FRAME;) {
        const uint8_t *chunk = image->data + at;
        const size_t length = gr_png_number(chunk);
        const bool fits = length <= image->size - at - GR_PNG_CHUNK_FRAME;
        if (!fits || !gr_png_is_ordinary(chunk) || !is_intact(chunk, length))
            return false;
        if (gr_png_chunk_is(chunk, "IEND")) {
            const bool lacks_palette = png->header.colours == GR_PNG_INDEXED && !png->palette;
            return !length && png->data_size && !lacks_palette;
        }
        if (!take_chunk(chunk, length, follows_data, png))
            return false;
        follows_data = gr_png_chunk_is(chunk, "IDAT");
        at += GR_PNG_CHUNK_FRAME + length;
    }
    return false;
}

void gr_png_join_data(const gr_png *png, uint8_t *target)
{
    for (const uint8_t *chunk = png->first_data_chunk; gr_png_chunk_is(chunk, "IDAT");) {
        const size_t length = gr_png_number(chunk);
        memcpy(target, chunk + GR_PNG_CHUNK_HEAD, length);
        target += length;
        chunk += GR_PNG_CHUNK_FRAME + length;
    }
}
