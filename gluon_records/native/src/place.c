#include "place.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

#define MAGIC 0xCED7230Au
#define FRAME_SIZE 8
#define HEADER_SIZE 24
#define LENGTH_LIMIT (1 << 29) /* above it lie the flags of a record in parts */
#define WINDOW_SIZE 1024
#define MOST_SEGMENTS 256

int64_t gr_read_fully(int fd, void *target, int64_t size, int64_t offset)
{
    int64_t done = 0;
    while (done < size) {
        const ssize_t got =
            pread(fd, (char *)target + done, (size_t)(size - done), (off_t)(offset + done));
        if (got > 0)
            done += got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}

static uint32_t word_at(const uint8_t *bytes)
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

typedef struct {
    const gr_place *place;
    int64_t start, size;
    uint8_t bytes[WINDOW_SIZE];
} window;

/* `size` bytes from `at` on, counted from the frame; or NULL. */
static const uint8_t *peek(window *w, int64_t at, int64_t size)
{
    if (at < w->start || at + size > w->start + w->size) {
        w->start = at;
        w->size = gr_read_fully((int)w->place->fd, w->bytes, WINDOW_SIZE, w->place->offset + at);
    }
    return at + size <= w->start + w->size ? w->bytes + (at - w->start) : NULL;
}

/* Passes only segments that libjpeg must pass in the same way, so both come to one frame header. */
static void find_size(window *w, gr_place *place)
{
    int64_t at = FRAME_SIZE + place->image_start;
    const uint8_t *b = peek(w, at, 2);
    if (!b || b[0] != 0xFF || b[1] != 0xD8)
        return;
    at += 2;
    for (int i = 0; i < MOST_SEGMENTS && at + 9 <= FRAME_SIZE + place->length; i++) {
        if (!(b = peek(w, at, 9)) || b[0] != 0xFF)
            return;
        const int marker = b[1], length = b[2] << 8 | b[3];
        if (marker >= 0xC0 && marker <= 0xC2) {
            place->height = b[5] << 8 | b[6];
            place->width = place->height ? b[7] << 8 | b[8] : 0;
            return;
        }
        const bool table = marker == 0xC4 || marker == 0xDB || marker == 0xDD;
        if (length < 2 || !(table || (marker >= 0xE0 && marker <= 0xEF) || marker == 0xFE))
            return;
        at += 2 + length;
    }
}

void gr_locate(gr_place *place, uint8_t *head, size_t head_size)
{
    window w;
    w.place = place;
    w.start = w.size = place->length = place->image_start = place->width = place->height = 0;
    const uint8_t *frame = peek(&w, 0, FRAME_SIZE + HEADER_SIZE);
    if (!frame || word_at(frame) != MAGIC || word_at(frame + 4) >= LENGTH_LIMIT)
        return;
    const int64_t length = word_at(frame + 4), labels = word_at(frame + FRAME_SIZE);
    if (HEADER_SIZE + 4 * labels >= length || length > place->file_size - place->offset)
        return;
    const int64_t wanted = (int64_t)head_size < length ? (int64_t)head_size : length;
    if (FRAME_SIZE + wanted <= w.size)
        memcpy(head, frame + FRAME_SIZE, (size_t)wanted);
    else if (gr_read_fully((int)place->fd, head, wanted, place->offset + FRAME_SIZE) != wanted)
        return;
    place->length = length;
    place->image_start = HEADER_SIZE + 4 * labels;
    find_size(&w, place);
}

const uint8_t *gr_read_image(const gr_place *place, gr_scratch *scratch)
{
    if (place->image_start < 0 || place->image_start >= place->length ||
        place->length >= LENGTH_LIMIT)
        return NULL;
    const int64_t padded = (place->length + 3) & ~3, start = place->offset + FRAME_SIZE;
    struct stat now;
    if (!gr_reserve(scratch, (size_t)padded + 4))
        return NULL;
    const int64_t got = gr_read_fully((int)place->fd, scratch->data, padded + 4, start);
    if (fstat((int)place->fd, &now) || now.st_size != place->file_size ||
        now.st_mtim.tv_sec * INT64_C(1000000000) + now.st_mtim.tv_nsec != place->modified)
        return NULL;
    const bool confirmed = got == padded + 4 ? word_at(scratch->data + padded) == MAGIC
                                             : got == padded && start + padded == place->file_size;
    return confirmed ? scratch->data + place->image_start : NULL;
}
