#include "outlines.h"

#include <math.h>
#include <string.h>

/* A polygon crosses few rows more often than this, and so few are quicker to sort by insertion. */
#define FEW_CROSSINGS 16

typedef struct {
    double x, y;
} point;

/* The pixels from `first` up to, but without, `end`. */
typedef struct {
    int64_t first, end;
} interval;

typedef struct {
    int64_t width, height;
    interval *in_view; /* for each row */
    size_t *row_ends;  /* where each row's crossings end, while a polygon is filled */
    gr_scratch corners, crossings;
} canvas;

/* The first of `size` pixels whose centre is not before `position`. NaN gives 0. */
static int64_t first_pixel_from(double position, int64_t size)
{
    const double pixel = ceil(position - 0.5);
    return pixel > (double)size ? size : pixel > 0 ? (int64_t)pixel : 0;
}

static interval row_in_view(const gr_outlines *outlines, int64_t y, int64_t width)
{
    interval view = {0, width};
    for (size_t n = 0; n < outlines->limit_count; n++) {
        const double *limit = outlines->limits[n];
        const double rest = limit[1] * ((double)y + 0.5) + limit[2];
        if (limit[0] == 0) {
            view.end = rest < 0 ? 0 : view.end;
            continue;
        }
        const int64_t edge = first_pixel_from(-rest / limit[0], width);
        if (limit[0] > 0)
            view.first = edge > view.first ? edge : view.first;
        else
            view.end = edge < view.end ? edge : view.end;
    }
    return view;
}

/* The rows whose centres lie between the ends of an edge. */
static interval rows_of_edge(point from, point to, int64_t height)
{
    const int64_t one = first_pixel_from(from.y, height), other = first_pixel_from(to.y, height);
    return one < other ? (interval){one, other} : (interval){other, one};
}

static int compare_columns(const void *one, const void *other)
{
    const int64_t first = *(const int64_t *)one, second = *(const int64_t *)other;
    return (first > second) - (first < second);
}

static void sort_columns(int64_t *columns, size_t count)
{
    if (count > FEW_CROSSINGS) {
        qsort(columns, count, sizeof *columns, compare_columns);
        return;
    }
    for (size_t n = 1; n < count; n++) {
        const int64_t column = columns[n];
        size_t at = n;
        for (; at && columns[at - 1] > column; at--)
            columns[at] = columns[at - 1];
        columns[at] = column;
    }
}

/* The inside of a polygon lies between its first crossing and its second, and so on. */
static void fill_row(int64_t *crossings, size_t count, interval in_view, uint8_t *row)
{
    sort_columns(crossings, count);
    for (size_t n = 0; n + 1 < count; n += 2) {
        const int64_t first = crossings[n] > in_view.first ? crossings[n] : in_view.first;
        const int64_t end = crossings[n + 1] < in_view.end ? crossings[n + 1] : in_view.end;
        if (first < end)
            memset(row + first, 1, (size_t)(end - first));
    }
}

/* Sets `row_ends` to where each row's crossings will start, and returns how many there are. */
static size_t place_crossings(const point *corners, size_t count, interval rows, canvas *on)
{
    memset(on->row_ends + rows.first, 0, (size_t)(rows.end - rows.first) * sizeof *on->row_ends);
    for (size_t n = 0; n < count; n++) {
        const interval crossed = rows_of_edge(corners[n], corners[n + 1], on->height);
        for (int64_t y = crossed.first; y < crossed.end; y++)
            on->row_ends[y]++;
    }
    size_t total = 0;
    for (int64_t y = rows.first; y < rows.end; y++) {
        const size_t own = on->row_ends[y];
        on->row_ends[y] = total;
        total += own;
    }
    return total;
}

/* `corners` has the first again after the last. They reach over `rows`. */
static bool fill_polygon(const point *corners, size_t count, interval rows, canvas *on,
                         uint8_t *mask)
{
    const size_t total = place_crossings(corners, count, rows, on);
    if (!gr_reserve(&on->crossings, (total + 1) * sizeof(int64_t)))
        return false;
    int64_t *crossings = (void *)on->crossings.data;
    for (size_t n = 0; n < count; n++) {
        const point from = corners[n], to = corners[n + 1];
        const interval crossed = rows_of_edge(from, to, on->height);
        if (crossed.first == crossed.end)
            continue;
        const double slope = (to.x - from.x) / (to.y - from.y);
        for (int64_t y = crossed.first; y < crossed.end; y++) {
            const double x = from.x + ((double)y + 0.5 - from.y) * slope;
            crossings[on->row_ends[y]++] = first_pixel_from(x, on->width);
        }
    }
    size_t start = 0;
    for (int64_t y = rows.first; y < rows.end; start = on->row_ends[y++])
        fill_row(crossings + start, on->row_ends[y] - start, on->in_view[y], mask + y * on->width);
    return true;
}

static bool draw_polygon(const gr_outlines *outlines, int64_t polygon, const double *matrix,
                         canvas *on, uint8_t *mask)
{
    const int64_t *starts = outlines->polygon_starts + polygon;
    const size_t count = (size_t)(starts[1] - starts[0]);
    if (!count)
        return true;
    if (!gr_reserve(&on->corners, (count + 1) * sizeof(point)))
        return false;
    point *corners = (void *)on->corners.data;
    interval rows = {on->height, 0};
    for (size_t n = 0; n < count; n++) {
        const float *stored = outlines->points[(size_t)starts[0] + n];
        const double x = stored[0], y = stored[1];
        corners[n].x = matrix[0] * x + matrix[1] * y + matrix[2];
        corners[n].y = matrix[3] * x + matrix[4] * y + matrix[5];
        const int64_t row = first_pixel_from(corners[n].y, on->height);
        rows.first = row < rows.first ? row : rows.first;
        rows.end = row > rows.end ? row : rows.end;
    }
    corners[count] = corners[0];
    return fill_polygon(corners, count, rows, on, mask);
}

static bool is_within(int64_t first, int64_t end, size_t count)
{
    return first >= 0 && first <= end && (uint64_t)end <= count;
}

bool gr_outlines_are_valid(const gr_outlines *outlines)
{
    for (size_t n = 0; n < outlines->object_count; n++) {
        const int64_t *span = outlines->spans[n], *starts = outlines->polygon_starts;
        if (!is_within(span[0], span[1], outlines->polygon_count))
            return false;
        for (int64_t polygon = span[0]; polygon < span[1]; polygon++)
            if (!is_within(starts[polygon], starts[polygon + 1], outlines->point_count))
                return false;
    }
    return true;
}

bool gr_rasterise(const gr_outlines *outlines, int64_t width, int64_t height, uint8_t *masks)
{
    canvas on = {.width = width, .height = height};
    on.in_view = malloc(((size_t)height + 1) * sizeof *on.in_view);
    on.row_ends = malloc(((size_t)height + 1) * sizeof *on.row_ends);
    bool done = on.in_view && on.row_ends;
    for (int64_t y = 0; done && y < height; y++)
        on.in_view[y] = row_in_view(outlines, y, width);
    const size_t area = (size_t)(width * height);
    for (size_t n = 0; done && n < outlines->object_count; n++) {
        uint8_t *mask = memset(masks + n * area, 0, area);
        const int64_t *span = outlines->spans[n];
        for (int64_t polygon = span[0]; done && polygon < span[1]; polygon++)
            done = draw_polygon(outlines, polygon, outlines->matrices[n], &on, mask);
    }
    free(on.in_view);
    free(on.row_ends);
    free(on.corners.data);
    free(on.crossings.data);
    return done;
}
