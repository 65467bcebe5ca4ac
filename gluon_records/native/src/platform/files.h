/* Files that many threads read at once. */
#ifndef GR_PLATFORM_FILES_H
#define GR_PLATFORM_FILES_H

#include <stdbool.h>
#include <stdint.h>

/* A descriptor, or on Windows a HANDLE: descriptors there belong to one C runtime, and ours need
 * not be Python's. A negative one stands for none. */
typedef int64_t gr_handle;

/* What changes when a file is written to or replaced. The values are those of `os.stat`. */
typedef struct {
    int64_t size;
    int64_t modified; /* in nanoseconds */
    int64_t inode;    /* its low 64 bits */
} gr_identity;

/* A path is what `os.fsencode` gives, which on Windows is UTF-8. */
gr_handle gr_file_open(const char *path);
void gr_file_close(gr_handle file);

/* Every byte, or false. */
bool gr_file_read(gr_handle file, int64_t offset, int64_t size, uint8_t *target);
/* A hint that the range will be read soon, which not every system takes. */
void gr_file_prefetch(gr_handle file, int64_t offset, int64_t size);
/* Whether that byte is in the page cache. False too if the system cannot tell. It never waits. */
bool gr_file_is_cached(gr_handle file, int64_t offset);

bool gr_file_matches(gr_handle file, gr_identity identity);
bool gr_path_matches(const char *path, gr_identity identity);

#endif
