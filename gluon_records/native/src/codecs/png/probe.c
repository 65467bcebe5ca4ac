#include "probe.h"

#include "chunks.h"

/* The only rule for `exif` that turns a PNG: `Turning` in images/orientation.py. */
#define TURN_ALL 1

static gr_image_kind kind_of(const gr_png_header *header, bool has_transparency)
{
    if (header->colours == GR_PNG_INDEXED)
        return has_transparency ? GR_TRANSPARENT_PALETTE_PNG : GR_PALETTE_PNG;
    if (has_transparency || header->depth > 8)
        return GR_OTHER_PNG;
    if (header->colours == GR_PNG_GREY)
        return GR_GREY_PNG;
    return header->colours == GR_PNG_RGB ? GR_COLOUR_PNG : GR_OTHER_PNG;
}

bool gr_png_probe(gr_reader *reader, int64_t start, int64_t end, int exif, gr_probed *found)
{
    gr_png_header header;
    int64_t at = start + GR_PNG_HEADER_END;
    const uint8_t *file = at <= end ? gr_peek(reader, start, GR_PNG_HEADER_END) : NULL;
    if (!file || !gr_png_read_header(file, &header))
        return false;
    /* EXIF data may also follow the pixels. */
    const bool may_turn = exif == TURN_ALL;
    const char *last = may_turn ? "IEND" : "IDAT";
    bool has_transparency = false, has_reached_data = false;
    while (at + GR_PNG_CHUNK_FRAME <= end) {
        const uint8_t *chunk = gr_peek(reader, at, GR_PNG_CHUNK_HEAD);
        if (!chunk || !gr_png_is_ordinary(chunk) || (may_turn && gr_png_chunk_is(chunk, "eXIf")))
            return false;
        if (gr_png_chunk_is(chunk, last)) {
            const gr_image_kind kind = kind_of(&header, has_transparency);
            *found = (gr_probed){(int64_t)header.width, (int64_t)header.height, kind};
            return true;
        }
        has_reached_data |= gr_png_chunk_is(chunk, "IDAT");
        has_transparency |= !has_reached_data && gr_png_chunk_is(chunk, "tRNS");
        at += GR_PNG_CHUNK_FRAME + (int64_t)gr_png_number(chunk);
    }
    return false;
}
