/* Many reads in one call, without the GIL. */
#include "bindings.h"

#include "../codecs/codecs.h"
#include "../io/records.h"

/* A range of a file, and its place in the caller's block. */
typedef struct {
    int64_t file, offset, size, start;
    Py_ssize_t slot;
} request;

typedef struct {
    uint8_t *block;
    gr_record_ref *records;
    gr_probed *probed; /* for each image that is probed by itself */
    bool probe;
    int exif;
} target;

/* Returns whether the request was met. */
typedef bool action(gr_reader *reader, const request *r, const target *t);

static int by_position(const void *first, const void *second)
{
    const request *a = first, *b = second;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Requests in the order of the disk. */
typedef struct {
    const gr_files *files;
    const request *requests;
    Py_ssize_t count;
    action *act;
    const target *t;
    bool *met;
} work;

/* Opens each file once. Clears `met` where a file has changed. */
static void serve(const work *w)
{
    const request *requests = w->requests;
    for (Py_ssize_t first = 0, end = 0; first < w->count; first = end) {
        gr_reader reader;
        while (end < w->count && requests[end].file == requests[first].file)
            end++;
        if (!gr_open(&reader, w->files, requests[first].file))
            continue;
        for (Py_ssize_t i = first; i < end; i++)
            w->met[requests[i].slot] = w->act(&reader, requests + i, w->t);
        const bool has_read = w->t->block || w->t->probed;
        if (has_read && !gr_is_unchanged(&reader, true))
            for (Py_ssize_t i = first; i < end; i++)
                w->met[requests[i].slot] = false;
        gr_close(&reader);
    }
}

static action prefetch_range;

/* Whether a sample of many requests is all in the page cache, so that hints would gain nothing.
 * They cost nearly as much as reading the heads. */
static bool seem_cached(const work *w)
{
    const Py_ssize_t samples = 64, stride = w->count / samples;
    bool cached = stride >= 8 && !w->files->held;
    for (Py_ssize_t n = 0; cached && n < samples; n++) {
        const request *r = w->requests + n * stride;
        gr_reader reader;
        if (r->offset < 0 || r->offset > INT64_MAX - r->size || !gr_open(&reader, w->files, r->file))
            return false;
        cached = gr_file_is_cached(reader.fd, r->offset + r->size / 2);
        gr_close(&reader);
    }
    return cached;
}

/* Sorts the requests, and meets as many as it can. */
static void serve_all(work *w, request *requests)
{
    if (w->act == prefetch_range && seem_cached(w)) {
        memset(w->met, true, (size_t)w->count);
        return;
    }
    qsort(requests, (size_t)w->count, sizeof *requests, by_position);
    serve(w);
}

/* The slots of the requests that were not met. `block` gets the ranges back to back. */
static PyObject *run(PyObject *lent, PyObject *columns[3], PyObject *block, action *act, target *t,
                     gr_held *held, Py_ssize_t count)
{
    gr_files files;
    const int64_t *column[3];
    Py_ssize_t room = -1;
    if (!gr_parse_files(held, lent, &files) ||
        (block && !(t->block = gr_hold(held, block, true, 1, &room))))
        return NULL;
    for (int c = 0; c < 3; c++)
        if (!(column[c] = gr_hold(held, columns[c], false, sizeof(int64_t), &count)))
            return NULL;
    request *requests = calloc((size_t)count + 1, sizeof *requests + sizeof(bool));
    if (!requests)
        return PyErr_NoMemory();
    bool *met = (bool *)(requests + count), fits = true;
    for (int64_t i = 0, start = 0; fits && i < count; i++) {
        const int64_t size = column[2][i];
        requests[i] = (request){column[0][i], column[1][i], size, start, (Py_ssize_t)i};
        fits = size >= 0 && (!t->records || size < GR_LENGTH_LIMIT);
        const int64_t taken = !fits || !block ? 0 : t->records ? gr_record_room(size) : size;
        fits &= !block || taken <= room - start;
        start += fits ? taken : 0;
    }
    PyObject *unmet = NULL;
    if (fits || gr_misfit()) {
        Py_BEGIN_ALLOW_THREADS
        work w = {&files, requests, count, act, t, met};
        serve_all(&w, requests);
        Py_END_ALLOW_THREADS
        unmet = gr_false_slots(met, count);
    }
    free(requests);
    return unmet;
}

static bool read_range(gr_reader *reader, const request *r, const target *t)
{
    return gr_read(reader, r->offset, r->size, t->block + r->start);
}

static bool prefetch_range(gr_reader *reader, const request *r, const target *t)
{
    (void)t;
    gr_prefetch(reader, r->offset, r->size);
    return true;
}

static bool read_record(gr_reader *reader, const request *r, const target *t)
{
    uint8_t *frame = t->block + r->start;
    const int64_t length = gr_read_record(reader, r->offset, r->size, frame);
    const uint8_t *head = frame + GR_FRAME_SIZE;
    const int64_t image = t->probe && r->size >= GR_HEADER_SIZE ? gr_image_start(head, length) : -1;
    const int64_t end = image < 0 ? length : gr_image_end(head, image, length);
    const int64_t payload = r->offset + GR_FRAME_SIZE;
    gr_probed found;
    if (image < 0 || !gr_probe(reader, payload + image, payload + end, t->exif, &found))
        found = (gr_probed){.kind = GR_UNPROBED};
    t->records[r->slot] =
        (gr_record_ref){r->file, r->offset, length, found.width, found.height, -1, found.kind};
    return length >= 0;
}

static bool probe_image(gr_reader *reader, const request *r, const target *t)
{
    const bool is_inside = r->offset >= 0 && r->size <= reader->file->size - r->offset;
    return is_inside &&
           gr_probe(reader, r->offset, r->offset + r->size, t->exif, t->probed + r->slot);
}

static PyObject *run_ranges(PyObject *args, const char *format, action *act)
{
    PyObject *lent, *columns[3], *block = NULL;
    target t = {0};
    if (!PyArg_ParseTuple(args, format, &lent, columns, columns + 1, columns + 2, &block))
        return NULL;
    gr_held held = {0};
    PyObject *unmet = run(lent, columns, block, act, &t, &held, -1);
    gr_let_go(&held);
    return unmet;
}

GR_BINDING(read_ranges)
{
    return run_ranges(args, "OOOOO", read_range);
}

GR_BINDING(prefetch)
{
    return run_ranges(args, "OOOO", prefetch_range);
}

GR_BINDING(read_records)
{
    PyObject *lent, *columns[3], *block, *records, *unmet = NULL;
    int probe, exif;
    if (!PyArg_ParseTuple(args, "OOOOOOpi", &lent, columns, columns + 1, columns + 2, &block,
                          &records, &probe, &exif))
        return NULL;
    gr_held held = {0};
    Py_ssize_t count = -1;
    target t = {.probe = probe, .exif = exif};
    t.records = gr_hold(&held, records, true, sizeof(gr_record_ref), &count);
    if (t.records)
        unmet = run(lent, columns, block, read_record, &t, &held, count);
    gr_let_go(&held);
    return unmet;
}

GR_BINDING(probe_images)
{
    PyObject *lent, *columns[3], *probed, *unmet = NULL;
    target t = {0};
    if (!PyArg_ParseTuple(args, "OOOOOi", &lent, columns, columns + 1, columns + 2, &probed,
                          &t.exif))
        return NULL;
    gr_held held = {0};
    Py_ssize_t count = -1;
    t.probed = gr_hold(&held, probed, true, sizeof *t.probed, &count);
    if (t.probed)
        unmet = run(lent, columns, NULL, probe_image, &t, &held, count);
    gr_let_go(&held);
    return unmet;
}
