/* Reading many ranges into memory at once: those of slow files, and those of the download cache. */
#include "bindings.h"

#include "../io/pages.h"
#include "../io/readers.h"

/* No object has a page beyond this, and sums of offsets below it cannot overflow. */
#define MOST_PAGES (INT64_C(1) << 40)

/* A row of the caller's table. `start` is its place in the block. */
typedef struct {
    int64_t file, offset, size, start;
} file_range;

/* The same for the cache. `folder` is where the object's folder starts in `folders`. */
typedef struct {
    int64_t folder, salt, first_page, page_count, start;
} page_range;

typedef struct {
    gr_files files;
    const file_range *ranges;
    uint8_t *block;
} file_reads;

typedef struct {
    const char *folders;
    const page_range *ranges;
    uint8_t *block;
} page_reads;

static bool read_file_range(const void *context, size_t i)
{
    const file_reads *reads = context;
    const file_range *range = reads->ranges + i;
    gr_reader reader;
    if (!gr_open(&reader, &reads->files, range->file))
        return false;
    const bool read = gr_read(&reader, range->offset, range->size, reads->block + range->start) &&
                      gr_is_unchanged(&reader, true);
    gr_close(&reader);
    return read;
}

static bool read_page_range(const void *context, size_t i)
{
    const page_reads *reads = context;
    const page_range *range = reads->ranges + i;
    return gr_read_pages(reads->folders + range->folder, (uint32_t)range->salt, range->first_page,
                         range->page_count, reads->block + range->start);
}

static bool lies_within(int64_t start, int64_t size, int64_t room)
{
    return start >= 0 && size >= 0 && start <= room && size <= room - start;
}

/* Returns the slots of the reads that failed, and the sum of all reads' times. */
static PyObject *run(gr_held *held, PyObject *arguments, gr_one_read *read, const void *context,
                     Py_ssize_t count)
{
    PyObject *spare;
    Py_ssize_t wanted, one = 1;
    if (!PyArg_Parse(arguments, "(nO)", &wanted, &spare))
        return NULL;
    const gr_readers readers = {wanted, gr_hold(held, spare, true, sizeof(int64_t), &one)};
    bool *succeeded = readers.spare ? gr_hold_new(held, (size_t)count, sizeof(bool)) : NULL;
    if (!succeeded)
        return NULL;
    double seconds;
    Py_BEGIN_ALLOW_THREADS
    seconds = gr_read_together(readers, read, context, (size_t)count, succeeded);
    Py_END_ALLOW_THREADS
    PyObject *failed = gr_false_slots(succeeded, count);
    return failed ? Py_BuildValue("(Nd)", failed, seconds) : NULL;
}

GR_BINDING(hold_ranges)
{
    PyObject *lent, *ranges, *block, *readers, *result = NULL;
    if (!PyArg_ParseTuple(args, "OOOO", &lent, &ranges, &block, &readers))
        return NULL;
    gr_held held = {0};
    file_reads reads;
    Py_ssize_t count = -1, room = -1;
    if (gr_parse_files(&held, lent, &reads.files) &&
        (reads.ranges = gr_hold(&held, ranges, false, sizeof *reads.ranges, &count)) &&
        (reads.block = gr_hold(&held, block, true, 1, &room))) {
        bool fits = true;
        for (Py_ssize_t i = 0; fits && i < count; i++)
            fits = lies_within(reads.ranges[i].start, reads.ranges[i].size, room);
        if (fits || gr_misfit())
            result = run(&held, readers, read_file_range, &reads, count);
    }
    gr_let_go(&held);
    return result;
}

static bool pages_fit(const page_range *range, Py_ssize_t folders_size, Py_ssize_t room)
{
    return lies_within(range->folder, 1, folders_size) &&
           lies_within(range->first_page, range->page_count, MOST_PAGES) &&
           lies_within(range->start, range->page_count * GR_PAGE_SIZE, room);
}

GR_BINDING(hold_pages)
{
    PyObject *folders, *ranges, *block, *readers, *result = NULL;
    if (!PyArg_ParseTuple(args, "OOOO", &folders, &ranges, &block, &readers))
        return NULL;
    gr_held held = {0};
    page_reads reads;
    Py_ssize_t folders_size = -1, count = -1, room = -1;
    if ((reads.folders = gr_hold(&held, folders, false, 1, &folders_size)) &&
        (reads.ranges = gr_hold(&held, ranges, false, sizeof *reads.ranges, &count)) &&
        (reads.block = gr_hold(&held, block, true, 1, &room))) {
        bool fits = !folders_size || !reads.folders[folders_size - 1];
        for (Py_ssize_t i = 0; fits && i < count; i++)
            fits = pages_fit(reads.ranges + i, folders_size, room);
        if (fits || gr_misfit())
            result = run(&held, readers, read_page_range, &reads, count);
    }
    gr_let_go(&held);
    return result;
}
