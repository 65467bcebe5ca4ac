#include "seek_points.h"

/* In pixels. Half of this is decoded in vain before each row of a patch. */
#define SPACING 512

static int64_t mcus_between(const gr_grid *grid)
{
    return SPACING / grid->mcu_width;
}

/* The number of the first point at or after a column. */
static int64_t point_from(const gr_grid *grid, int64_t row, int64_t column)
{
    const int64_t between = mcus_between(grid);
    return row * gr_divide_up(grid->columns, between) + gr_divide_up(column, between);
}

/* The MCUs before a point may end inside its byte, which a stuffed zero may follow. */
static size_t end_at(const gr_seek_points *points, int64_t number)
{
    const size_t end = points->points[number].bit / 8 + 2;
    return end < points->scan_size ? end : points->scan_size;
}

size_t gr_seek_points_size(const gr_grid *grid)
{
    return sizeof(gr_seek_points) +
           (size_t)(point_from(grid, grid->rows, 0) + 1) * sizeof(gr_seek_point);
}

void gr_learn_seek_points(gr_scan *scan, gr_seek_points *points)
{
    const gr_grid *grid = &points->grid;
    gr_seek_point *point = points->points;
    points->scan_size = (size_t)(scan->end - scan->start);
    for (int64_t row = 0; row < grid->rows; row++)
        for (int64_t column = 0; column < grid->columns; column += mcus_between(grid)) {
            gr_scan_skip_to(scan, (size_t)(row * grid->columns + column));
            *point++ = gr_scan_tell(scan);
        }
    gr_scan_skip_to(scan, scan->mcu_count);
    *point = gr_scan_tell(scan);
}

void gr_bytes_of_row(const gr_seek_points *points, int64_t row, size_t *start, size_t *end)
{
    *start = points->scan_start + points->points[point_from(&points->grid, row, 0)].bit / 8;
    *end = points->scan_start + end_at(points, point_from(&points->grid, row + 1, 0));
}

void gr_seek(gr_scan *scan, const gr_seek_points *points, int64_t row, int64_t column,
             int64_t count)
{
    const gr_grid *grid = &points->grid;
    const int64_t before = column - column % mcus_between(grid);
    const int64_t after = gr_least(
        gr_divide_up(column + count, mcus_between(grid)) * mcus_between(grid), grid->columns);
    const size_t first = (size_t)(row * grid->columns);
    gr_scan_seek(scan, points->points + point_from(grid, row, before),
                 end_at(points, point_from(grid, row, after)), first + (size_t)before,
                 first + (size_t)(column + count), first + (size_t)after);
    gr_scan_skip_to(scan, first + (size_t)column);
}
