#include "pages.h"

#include <stdio.h>

#include "../platform/files.h"
#include "crc.h"

#define SEGMENT_PAGES 512
#define TABLE_SIZE GR_PAGE_SIZE
#define LONGEST_PATH 4096

/* A page's checksum, tied to its object and its number. Never 0, which means "not written". */
static uint32_t sealed_sum(const uint8_t *page, uint32_t salt, int64_t number)
{
    const uint32_t sum = gr_crc32(page, GR_PAGE_SIZE) ^ (salt + (uint32_t)number * 0x9E3779B1u);
    return sum ? sum : 1;
}

static bool are_written(const uint32_t *sums, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!sums[i])
            return false;
    return true;
}

static bool read_in_segment(const char *folder, uint32_t salt, int64_t first, int64_t count,
                            uint8_t *target)
{
    char path[LONGEST_PATH];
    uint32_t sums[SEGMENT_PAGES];
    const long segment = (long)(first / SEGMENT_PAGES);
    const int64_t within = first % SEGMENT_PAGES, sum_size = sizeof *sums;
    if (snprintf(path, sizeof path, "%s%ld", folder, segment) >= LONGEST_PATH)
        return false;
    const gr_handle file = gr_file_open(path);
    if (file < 0)
        return false;
    bool intact =
        gr_file_read(file, within * sum_size, count * sum_size, (uint8_t *)sums) &&
        are_written(sums, count) &&
        gr_file_read(file, TABLE_SIZE + within * GR_PAGE_SIZE, count * GR_PAGE_SIZE, target);
    gr_file_close(file);
    for (int64_t i = 0; intact && i < count; i++)
        intact = sums[i] == sealed_sum(target + i * GR_PAGE_SIZE, salt, first + i);
    return intact;
}

bool gr_read_pages(const char *folder, uint32_t salt, int64_t first, int64_t count, uint8_t *target)
{
    while (count > 0) {
        const int64_t to_segment_end = SEGMENT_PAGES - first % SEGMENT_PAGES;
        const int64_t taken = count < to_segment_end ? count : to_segment_end;
        if (!read_in_segment(folder, salt, first, taken, target))
            return false;
        first += taken;
        count -= taken;
        target += taken * GR_PAGE_SIZE;
    }
    return true;
}
