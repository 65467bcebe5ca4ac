#include "records.h"

#include <string.h>

#include "crc.h"

#define MAGIC 0xCED7230Au
#define HEADER_SIZE 24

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

static int64_t read_unframed(gr_reader *reader, int64_t limit, uint8_t *target)
{
    const int64_t length = HEADER_SIZE + reader->file->size;
    const int64_t wanted = length < limit ? length : limit;
    memset(target, 0, GR_FRAME_SIZE + (size_t)(wanted < HEADER_SIZE ? wanted : HEADER_SIZE));
    if (length >= GR_LENGTH_LIMIT)
        return -1;
    if (wanted <= HEADER_SIZE)
        return length;
    return gr_read(reader, 0, wanted - HEADER_SIZE, target - GR_UNFRAMED) ? length : -1;
}

int64_t gr_read_record(gr_reader *reader, int64_t offset, int64_t limit, uint8_t *target)
{
    if (offset == GR_UNFRAMED)
        return read_unframed(reader, limit, target);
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
    const int64_t start = length > HEADER_SIZE ? HEADER_SIZE + 4 * (int64_t)word_at(head) : length;
    return start < length ? start : -1;
}

bool gr_read_jpeg(const gr_files *files, const gr_record_ref *record, gr_scratch *scratch,
                  gr_jpeg *jpeg, double *seconds)
{
    gr_reader reader;
    const double began = gr_now();
    const int64_t length = record->length;
    if (record->width <= 0 || length < 0 || length >= GR_LENGTH_LIMIT ||
        !gr_reserve(scratch, (size_t)gr_record_room(length)) ||
        !gr_open(&reader, files, record->file))
        return false;
    const bool read = gr_read_record(&reader, record->offset, length, scratch->data) == length &&
                      gr_is_unchanged(&reader, false);
    gr_close(&reader);
    const uint8_t *payload = scratch->data + GR_FRAME_SIZE;
    const bool intact =
        read && (record->checksum < 0 || record->checksum == gr_crc32(payload, (size_t)length));
    const int64_t start = intact ? gr_image_start(payload, length) : -1;
    if (start >= 0)
        *jpeg = (gr_jpeg){payload + start, (size_t)(length - start), record->width, record->height,
                          .lenient = false};
    *seconds += gr_now() - began;
    return start >= 0;
}
