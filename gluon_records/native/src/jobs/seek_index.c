#include "seek_index.h"

#include <string.h>

#include "../io/crc.h"
#include "../platform/atomics.h"

#define LEAST_PIXELS (1 << 20)
#define LEAST_PATCHES 8 /* that fit into the image */
#define BYTES_A_CHAIN 2048 /* of the block, for each chain of the hash table */

/* Places are counted in bytes from the block's start, and 0 stands for none. */
typedef struct {
    int64_t earlier; /* in its chain */
    int64_t file, offset, length;
    int64_t learned; /* set last. It stays 0 for an image that can have no points */
} entry;

/* Followed by the seek points, and then by a CRC for each row of MCUs. */
typedef struct {
    int64_t image_start; /* in the range */
    int64_t header_crc;  /* of all those before the scan, such as a record's label */
    int64_t tail_size, tail_crc; /* of the bytes after the image */
} learned;

bool gr_is_patch(const gr_image_range *range, const gr_pixels *pixels)
{
    const int64_t area = range->width * range->height, by = pixels->reduction;
    return area >= LEAST_PIXELS &&
           pixels->box.width * by * pixels->box.height * by <= area / LEAST_PATCHES;
}

static int64_t *used_bytes(const gr_seek_index *index)
{
    return (int64_t *)index->block;
}

static int64_t chain_count(const gr_seek_index *index)
{
    return index->size / BYTES_A_CHAIN;
}

static int64_t first_place(const gr_seek_index *index)
{
    return (1 + chain_count(index)) * (int64_t)sizeof(int64_t);
}

static bool has_room(const gr_seek_index *index, int64_t size)
{
    return first_place(index) + gr_atomic_load(used_bytes(index)) + size <= index->size;
}

/* Bytes that do not fit are counted all the same, so no more images are learned in vain. */
static int64_t reserve(const gr_seek_index *index, size_t size)
{
    const int64_t padded = (int64_t)(size + 7) & ~7;
    const int64_t place = first_place(index) + gr_atomic_add(used_bytes(index), padded);
    return place + padded <= index->size ? place : 0;
}

static int64_t *chain_of(const gr_seek_index *index, const gr_image_range *range)
{
    const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15);
    const uint64_t hash = ((uint64_t)range->file * odd + (uint64_t)range->offset) * odd;
    return used_bytes(index) + 1 + (hash >> 32) % (uint64_t)chain_count(index);
}

static entry *find(const gr_seek_index *index, const gr_image_range *range)
{
    for (int64_t place = gr_atomic_load(chain_of(index, range)); place;) {
        entry *one = (entry *)(index->block + place);
        if (one->file == range->file && one->offset == range->offset &&
            one->length == range->length)
            return one;
        place = one->earlier;
    }
    return NULL;
}

static entry *add(const gr_seek_index *index, const gr_image_range *range)
{
    const int64_t place = reserve(index, sizeof(entry));
    if (!place)
        return NULL;
    entry *added = (entry *)(index->block + place);
    *added = (entry){0, range->file, range->offset, range->length, 0};
    for (int64_t latest; (latest = gr_atomic_compare_swap(chain_of(index, range), added->earlier,
                                                          place)) != added->earlier;)
        added->earlier = latest;
    return added;
}

static gr_seek_points *points_of(learned *known)
{
    return (gr_seek_points *)(known + 1);
}

static uint32_t *row_crcs_of(learned *known)
{
    gr_seek_points *points = points_of(known);
    return (uint32_t *)((uint8_t *)points + gr_seek_points_size(&points->grid));
}

static size_t learned_size(const gr_grid *grid)
{
    return sizeof(learned) + gr_seek_points_size(grid) + (size_t)grid->rows * sizeof(uint32_t);
}

static uint32_t crc_of_row(const gr_seek_points *points, const uint8_t *image, int64_t row)
{
    size_t start, end;
    gr_bytes_of_row(points, row, &start, &end);
    return gr_crc32(image + start, end - start);
}

static void learn(const gr_seek_index *index, entry *target, const gr_image_range *range,
                  const gr_encoded *jpeg, gr_decoder_memory *memory)
{
    const gr_seek_points *points = gr_jpeg_learn(jpeg, memory);
    const int64_t place = points ? reserve(index, learned_size(&points->grid)) : 0;
    if (!place)
        return;
    learned *known = (learned *)(index->block + place);
    const int64_t start = range->image_start;
    *known = (learned){
        .image_start = start,
        .header_crc = gr_crc32(jpeg->data - start, (size_t)start + points->scan_start),
        .tail_size = range->tail_size,
        .tail_crc = gr_crc32(jpeg->data + jpeg->size, (size_t)range->tail_size),
    };
    memcpy(points_of(known), points, gr_seek_points_size(&points->grid));
    for (int64_t row = 0; row < points->grid.rows; row++)
        row_crcs_of(known)[row] = crc_of_row(points, jpeg->data, row);
    gr_atomic_store(&target->learned, place);
}

/* Whether the bytes after the image are still those that passed the range's checksum. */
static bool has_same_tail(const learned *known, gr_reader *reader, const gr_image_range *range,
                          uint8_t *bytes)
{
    if (range->tail_size != known->tail_size)
        return false;
    const int64_t size = known->tail_size, start = range->length - size;
    return !size || (gr_read(reader, range->offset + start, size, bytes + start) &&
                     gr_crc32(bytes + start, (size_t)size) == known->tail_crc);
}

/* Each byte goes to the place that it has in the whole range. */
static bool read_rows(learned *known, const gr_files *files, const gr_image_range *range,
                      gr_box window, uint8_t *bytes)
{
    const gr_seek_points *points = points_of(known);
    const int64_t header_size = known->image_start + (int64_t)points->scan_start;
    uint8_t *image = bytes + known->image_start;
    size_t start, end, unused;
    gr_bytes_of_row(points, window.y, &start, &unused);
    gr_bytes_of_row(points, window.y + window.height - 1, &unused, &end);
    gr_reader reader;
    if (!gr_open(&reader, files, range->file))
        return false;
    bool same = gr_read(&reader, range->offset, header_size, bytes) &&
                gr_read(&reader, range->offset + known->image_start + (int64_t)start,
                        (int64_t)(end - start), image + start) &&
                has_same_tail(known, &reader, range, bytes) && gr_is_unchanged(&reader, false) &&
                gr_crc32(bytes, (size_t)header_size) == known->header_crc;
    gr_close(&reader);
    for (int64_t row = window.y; same && row < window.y + window.height; row++)
        same = crc_of_row(points, image, row) == row_crcs_of(known)[row];
    return same;
}

bool gr_read_patch(const gr_seek_index *index, const gr_files *files, const gr_image_range *range,
                   const gr_pixels *pixels, gr_scratch *scratch, gr_decoder_memory *memory,
                   gr_encoded *jpeg, double *reading_seconds)
{
    if (!chain_count(index))
        return false;
    entry *found = find(index, range);
    /* A full index keeps what it has: under a shuffle, evicting would never give a hit. */
    if (!found && has_room(index, sizeof(entry)) &&
        gr_read_image(files, range, scratch, jpeg, reading_seconds) && (found = add(index, range)))
        learn(index, found, range, jpeg, memory);
    const int64_t place = found ? gr_atomic_load(&found->learned) : 0;
    if (!place)
        return false;
    learned *known = (learned *)(index->block + place);
    const gr_seek_points *points = points_of(known);
    if (points->grid.width != range->width || points->grid.height != range->height ||
        !gr_reserve(scratch, (size_t)range->length))
        return false;
    const gr_box window = gr_window_of(&points->grid, pixels);
    *jpeg = (gr_encoded){scratch->data + known->image_start, points->scan_start + points->scan_size,
                      range->width, range->height, .points = points};
    const double began = gr_now();
    const bool read = window.height > 0 && read_rows(known, files, range, window, scratch->data);
    *reading_seconds += gr_now() - began;
    return read;
}
