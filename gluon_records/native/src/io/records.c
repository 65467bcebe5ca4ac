#include "records.h"

#include <string.h>

#define MAGIC 0xCED7230Au
#define ID2_PLACE 16
#define FIELDS_MARK 0x44465247u /* "GRFD", as in records/fields.py */

static uint32_t word_at(const uint8_t *bytes)
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* A damaged length may end at a later record, and so take in the frames before that. */
static bool holds_magic(const uint8_t *payload, int64_t padded)
{
    uint32_t magic, word, found = 0;
    memcpy(&magic, "\x0A\x23\xD7\xCE", sizeof magic);
    for (int64_t at = 0; at < padded; at += 4) {
        memcpy(&word, payload + at, sizeof word);
        found |= word == magic;
    }
    return found;
}

int64_t gr_read_record(gr_reader *reader, int64_t offset, int64_t limit, uint8_t *target)
{
    if (offset < 0 || offset > reader->file->size - GR_FRAME_SIZE)
        return -1;
    const int64_t rest = reader->file->size - offset, room = gr_record_room(limit);
    if (!gr_read(reader, offset, room < rest ? room : rest, target) || word_at(target) != MAGIC)
        return -1;
    const int64_t length = word_at(target + 4), end = gr_record_room(length) - 4;
    if (length >= GR_LENGTH_LIMIT || end > rest)
        return -1;
    if (length > limit)
        return length;
    const bool confirmed = end == rest || (end + 4 <= rest && word_at(target + end) == MAGIC);
    return confirmed && !holds_magic(target + GR_FRAME_SIZE, end - GR_FRAME_SIZE) ? length : -1;
}

int64_t gr_image_start(const uint8_t *head, int64_t length)
{
    const int64_t start =
        length > GR_HEADER_SIZE ? GR_HEADER_SIZE + 4 * (int64_t)word_at(head) : length;
    return start < length ? start : -1;
}

int64_t gr_image_end(const uint8_t *head, int64_t start, int64_t length)
{
    const bool has_fields = word_at(head + ID2_PLACE + 4) == FIELDS_MARK;
    const int64_t fields = has_fields ? word_at(head + ID2_PLACE) : 0;
    return fields <= length - start ? length - fields : length;
}
