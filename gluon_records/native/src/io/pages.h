/* Reading the download cache, whose files storage/cache.py describes and writes. */
#ifndef GR_PAGES_H
#define GR_PAGES_H

#include <stdbool.h>
#include <stdint.h>

#define GR_PAGE_SIZE 4096

/* Reads `count` pages of an object from page `first` on. False unless all are there and undamaged.
 * `folder` is the object's, with a separator at its end. */
bool gr_read_pages(const char *folder, uint32_t salt, int64_t first, int64_t count,
                   uint8_t *target);

#endif
