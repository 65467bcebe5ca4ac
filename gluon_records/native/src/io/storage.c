#include "storage.h"

#include <string.h>

#include "../platform/atomics.h"

/* A read from the page cache takes less than this, and one that waits for a disk takes more. */
#define SLOW_SECONDS 3e-4
#define SLOW_SECONDS_A_BYTE 2e-9

bool gr_open(gr_reader *reader, const gr_files *files, int64_t number)
{
    if (number < 0 || (size_t)number >= files->count)
        return false;
    reader->files = files;
    reader->file = files->table + number;
    if (reader->file->path < 0 || (size_t)reader->file->path >= files->paths_size)
        return false;
    reader->path = files->paths + reader->file->path;
    reader->window_start = reader->window_size = 0;
    reader->fd = reader->file->fd;
    if (files->held)
        return true;
    if (reader->fd < 0)
        reader->fd = gr_file_open(reader->path);
    return reader->fd >= 0;
}

void gr_close(gr_reader *reader)
{
    if (reader->file->fd < 0 && !reader->files->held)
        gr_file_close(reader->fd);
}

/* How many bytes are held from `offset` on, and where. */
static int64_t find_held(const gr_reader *reader, int64_t offset, const uint8_t **data)
{
    const gr_range *held = reader->files->held;
    const int64_t file = reader->file - reader->files->table;
    size_t low = 0;
    for (size_t high = reader->files->held_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (held[middle].file < file || (held[middle].file == file && held[middle].offset <= offset))
            low = middle + 1;
        else
            high = middle;
    }
    const gr_range *range = low ? held + low - 1 : NULL;
    if (!range || range->file != file || range->offset < 0 || offset - range->offset >= range->size)
        return 0;
    *data = range->data + (offset - range->offset);
    return range->size - (offset - range->offset);
}

static bool read_fully(const gr_reader *reader, int64_t offset, int64_t size, uint8_t *target)
{
    const double start = gr_now();
    const bool read = gr_file_read(reader->fd, offset, size, target);
    if (reader->files->tally) {
        gr_atomic_add(reader->files->tally, 1);
        if (gr_now() - start > SLOW_SECONDS + (double)size * SLOW_SECONDS_A_BYTE)
            gr_atomic_add(reader->files->tally + 1, 1);
    }
    return read;
}

static const uint8_t *peek_held(const gr_reader *reader, int64_t offset, int64_t size)
{
    const uint8_t *data = reader->window; /* for an empty range */
    return find_held(reader, offset, &data) >= size ? data : NULL;
}

static bool is_inside(const gr_reader *reader, int64_t offset, int64_t size)
{
    return offset >= 0 && size >= 0 && size <= reader->file->size - offset;
}

const uint8_t *gr_view_held(const gr_reader *reader, int64_t offset, int64_t size)
{
    return is_inside(reader, offset, size) ? peek_held(reader, offset, size) : NULL;
}

const uint8_t *gr_peek(gr_reader *reader, int64_t offset, int64_t size)
{
    if (size > GR_WINDOW_SIZE || !is_inside(reader, offset, size))
        return NULL;
    if (reader->files->held)
        return peek_held(reader, offset, size);
    if (offset < reader->window_start ||
        offset + size > reader->window_start + reader->window_size) {
        const int64_t rest = reader->file->size - offset;
        reader->window_start = offset;
        reader->window_size = rest < GR_WINDOW_SIZE ? rest : GR_WINDOW_SIZE;
        if (!read_fully(reader, offset, reader->window_size, reader->window)) {
            reader->window_size = 0;
            return NULL;
        }
    }
    return reader->window + (offset - reader->window_start);
}

bool gr_read(gr_reader *reader, int64_t offset, int64_t size, uint8_t *target)
{
    if (!is_inside(reader, offset, size))
        return false;
    if (!reader->files->held && size > GR_WINDOW_SIZE / 2)
        return read_fully(reader, offset, size, target);
    const uint8_t *bytes =
        reader->files->held ? peek_held(reader, offset, size) : gr_peek(reader, offset, size);
    return bytes && memcpy(target, bytes, (size_t)size);
}

void gr_prefetch(const gr_reader *reader, int64_t offset, int64_t size)
{
    if (!reader->files->held)
        gr_file_prefetch(reader->fd, offset, size);
}

bool gr_is_unchanged(const gr_reader *reader, bool by_path)
{
    const gr_identity then = {reader->file->size, reader->file->modified, reader->file->inode};
    if (reader->files->held || !*reader->path) /* held ranges were checked when they were read */
        return true;
    return by_path ? gr_path_matches(reader->path, then) : gr_file_matches(reader->fd, then);
}
