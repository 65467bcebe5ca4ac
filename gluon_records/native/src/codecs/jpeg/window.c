#include "window.h"

#include <string.h>

/* How libjpeg's private jpeg_entropy_decoder begins, from libjpeg 6b to libjpeg-turbo 3. */
typedef struct {
    void (*start_pass)(j_decompress_ptr info);
    boolean (*decode_mcu)(j_decompress_ptr info, JBLOCKROW *blocks);
} entropy_methods;

gr_window_reader *gr_new_window_reader(void)
{
    /* Not cleared as a whole, which would take longer than decoding a small image. */
    gr_window_reader *reader = malloc(sizeof *reader);
    if (reader) {
        gr_scan_init(&reader->scan);
        reader->held = GR_LANES_MOST_BLOCKS;
    }
    return reader;
}

void gr_free_window_reader(gr_window_reader *reader)
{
    if (reader)
        gr_scan_release(&reader->scan);
    free(reader);
}

void gr_open_window(gr_window_reader *reader, const gr_grid *grid, gr_box window,
                    const gr_seek_points *points)
{
    reader->grid = *grid;
    reader->window = window;
    reader->points = points;
    reader->row = reader->column = 0;
    reader->used = reader->held;
}

size_t gr_read_run(gr_window_reader *reader)
{
    gr_scan *scan = &reader->scan;
    const gr_box window = reader->window;
    if (reader->column == 0 && reader->points)
        gr_seek(scan, reader->points, window.y + reader->row, window.x, window.width);
    else if (reader->column == 0)
        gr_scan_skip_to(scan, (size_t)((window.y + reader->row) * reader->grid.columns + window.x));
    const int64_t count =
        gr_least(window.width - reader->column, GR_LANES_MOST_BLOCKS / scan->layout.count);
    memset(reader->blocks, 0, reader->held * sizeof(JBLOCK));
    reader->used = 0;
    reader->held = (size_t)(count * scan->layout.count);
    gr_scan_read(scan, (size_t)count, reader->blocks);
    if ((reader->column += count) == window.width) {
        reader->column = 0;
        reader->row++;
    }
    return (size_t)count;
}

static boolean hand_over_mcu(j_decompress_ptr info, JBLOCKROW *blocks)
{
    gr_window_reader *reader = info->client_data;
    if (reader->used == reader->held)
        gr_read_run(reader);
    for (int b = 0; b < info->blocks_in_MCU; b++)
        memcpy(blocks[b], reader->blocks + reader->used + b, sizeof(JBLOCK));
    reader->used += (size_t)info->blocks_in_MCU;
    return TRUE;
}

void gr_serve_window(gr_window_reader *reader)
{
    j_decompress_ptr info = reader->scan.info;
    info->client_data = reader;
    ((entropy_methods *)info->entropy)->decode_mcu = hand_over_mcu;
}
