/* Positional reads from the files, or the ranges of them in memory, that storage/ lends. */
#ifndef GR_STORAGE_H
#define GR_STORAGE_H

#include "../buffers.h"
#include "../platform/clock.h"
#include "../platform/files.h"

#define GR_WINDOW_SIZE 1024

typedef struct {
    gr_handle fd;                  /* -1 if the file has to be opened for each use */
    int64_t path;                  /* where its path starts in `paths`. An empty one: it cannot change */
    int64_t size, modified, inode; /* as it was first opened; the time in nanoseconds */
} gr_file;

typedef struct {
    int64_t file, offset, size;
    const uint8_t *data;
} gr_range;

typedef struct {
    const gr_file *table;
    size_t count;
    const char *paths; /* with a NUL at the end */
    size_t paths_size;
    const gr_range *held; /* in order. Unless this is NULL, only these can be read */
    size_t held_count;
    int64_t *tally; /* counts all reads of a disk, and then the slow ones; or NULL */
} gr_files;

/* One open file. Small reads that lie close together share one system call. */
typedef struct {
    const gr_files *files;
    const gr_file *file;
    const char *path;
    gr_handle fd;
    int64_t window_start, window_size;
    uint8_t window[GR_WINDOW_SIZE];
} gr_reader;

bool gr_open(gr_reader *reader, const gr_files *files, int64_t number);
void gr_close(gr_reader *reader);

/* Every byte, or false. Nothing here retries or explains a fault: Python does both. */
bool gr_read(gr_reader *reader, int64_t offset, int64_t size, uint8_t *target);
/* As gr_read, for up to GR_WINDOW_SIZE bytes, which stay valid until the next read; or NULL. */
const uint8_t *gr_peek(gr_reader *reader, int64_t offset, int64_t size);
/* Any number of bytes of the ranges that are held, where they lie; or NULL. */
const uint8_t *gr_view_held(const gr_reader *reader, int64_t offset, int64_t size);
void gr_prefetch(const gr_reader *reader, int64_t offset, int64_t size);

/* Call this after reading. Only `by_path`, which is slower, notices that a file was replaced. */
bool gr_is_unchanged(const gr_reader *reader, bool by_path);

#endif
