#include "probe.h"

#include <string.h>

#define MOST_SEGMENTS 256
#define ORIENTATION_TAG 274
#define SHORT_TYPE 3

static int64_t number_at(const uint8_t *bytes, int size, bool little_endian)
{
    int64_t number = 0;
    for (int i = 0; i < size; i++)
        number = number << 8 | bytes[little_endian ? size - 1 - i : i];
    return number;
}

/* Whether the TIFF directory of an EXIF segment has no orientation, or the upright one. */
static bool is_upright(gr_reader *reader, int64_t start, int64_t end)
{
    const uint8_t *b = start + 8 <= end ? gr_peek(reader, start, 8) : NULL;
    if (!b || (memcmp(b, "II*\0", 4) && memcmp(b, "MM\0*", 4)))
        return false;
    const bool little = b[0] == 'I';
    int64_t at = start + number_at(b + 4, 4, little);
    if (at + 2 > end || !(b = gr_peek(reader, at, 2)))
        return false;
    int64_t entries = number_at(b, 2, little);
    for (at += 2; entries-- && at + 12 <= end; at += 12) {
        if (!(b = gr_peek(reader, at, 12)))
            return false;
        if (number_at(b, 2, little) == ORIENTATION_TAG &&
            (number_at(b + 2, 2, little) != SHORT_TYPE || number_at(b + 8, 2, little) > 1))
            return false;
    }
    return true;
}

static gr_image_kind kind_of(int bits, int components)
{
    const bool is_usual = bits == 8 && (components == 1 || components == 3 || components == 4);
    return !is_usual ? GR_OTHER_JPEG : components == 1 ? GR_GREY_JPEG : GR_COLOUR_JPEG;
}

bool gr_jpeg_probe(gr_reader *reader, int64_t start, int64_t end, int exif, gr_probed *probed)
{
    const uint8_t *b;
    bool found = false;
    /* Only segments that libjpeg passes in the same way, so that both come to one frame header. */
    for (int64_t at = start + 2, i = 0; i < MOST_SEGMENTS && at + 10 <= end; i++) {
        if (!(b = gr_peek(reader, at, 10)) || b[0] != 0xFF)
            return false;
        const int marker = b[1];
        const int64_t after = at + 2 + number_at(b + 2, 2, false);
        if (exif == GR_AS_IMDECODE && i == 0 && marker == 0xE0 && !memcmp(b + 4, "JFIF", 5))
            exif = 0;
        if (marker == 0xDA || after < at + 4)
            return found && marker == 0xDA;
        if (marker >= 0xC0 && marker <= 0xC2 && !found) {
            probed->height = number_at(b + 5, 2, false);
            probed->width = number_at(b + 7, 2, false);
            probed->kind = kind_of(b[4], b[9]);
            found = probed->width && probed->height;
            if (!exif || !found)
                return found;
        } else if (marker == 0xE1 && exif && !memcmp(b + 4, "Exif", 5)) {
            if (!is_upright(reader, at + 10, after))
                return false;
        } else if (marker != 0xC4 && marker != 0xDB && marker != 0xDD && marker != 0xFE &&
                   (marker & 0xF0) != 0xE0)
            return false;
        at = after;
    }
    return false;
}
