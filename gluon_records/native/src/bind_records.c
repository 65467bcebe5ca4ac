/* The loops of the record layer that are too slow in Python. */
#include "bindings.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define WINDOW_SIZE 8192
#define MAX_DIGITS 18 /* so that a number cannot overflow */

/* Small spans that lie close together, like a face file's identities, share one system call. */
typedef struct {
    int64_t start, size;
    char bytes[WINDOW_SIZE];
} window;

static bool covers(int64_t start, int64_t room, int64_t offset, int64_t size)
{
    return start >= 0 && offset >= start && size <= room && offset - start <= room - size;
}

static int64_t read_span(int fd, window *w, char *target, int64_t size, int64_t offset,
                         int64_t next_offset)
{
    if (!covers(w->start, w->size, offset, size) &&
        covers(offset, WINDOW_SIZE / 16, next_offset, size)) {
        w->start = offset;
        w->size = gr_read_fully(fd, w->bytes, WINDOW_SIZE, offset);
    }
    if (!covers(w->start, w->size, offset, size))
        return gr_read_fully(fd, target, size, offset);
    memcpy(target, w->bytes + (offset - w->start), (size_t)size);
    return size;
}

GR_BINDING(read_spans)
{
    int fd;
    Py_buffer offsets, sizes, block, got;
    if (!PyArg_ParseTuple(args, "iy*y*w*w*", &fd, &offsets, &sizes, &block, &got))
        return NULL;
    bool sound = sizes.len == offsets.len && got.len == offsets.len;
    Py_BEGIN_ALLOW_THREADS
    const int64_t *offset = offsets.buf, count = offsets.len / 8;
    window w = {.start = -1};
    for (int64_t i = 0, at = 0; sound && i < count; i++) {
        const int64_t size = ((const int64_t *)sizes.buf)[i];
        sound = size >= 0 && size <= block.len - at;
        if (sound) {
            ((int64_t *)got.buf)[i] = read_span(fd, &w, (char *)block.buf + at, size, offset[i],
                                                i + 1 < count ? offset[i + 1] : -1);
            at += size;
        }
    }
    Py_END_ALLOW_THREADS
    return gr_finish(sound, (Py_buffer *[]){&offsets, &sizes, &block, &got, NULL});
}

GR_BINDING(expect_spans)
{
    int fd;
    Py_buffer offsets, sizes;
    if (!PyArg_ParseTuple(args, "iy*y*", &fd, &offsets, &sizes))
        return NULL;
    const bool sound = sizes.len == offsets.len;
#ifdef POSIX_FADV_WILLNEED
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t i = 0; sound && i < offsets.len / 8; i++)
        posix_fadvise(fd, ((const int64_t *)offsets.buf)[i], ((const int64_t *)sizes.buf)[i],
                      POSIX_FADV_WILLNEED);
    Py_END_ALLOW_THREADS
#endif
    return gr_finish(sound, (Py_buffer *[]){&offsets, &sizes, NULL});
}

GR_BINDING(locate)
{
    Py_buffer places, heads;
    if (!PyArg_ParseTuple(args, "w*w*", &places, &heads))
        return NULL;
    const size_t count = (size_t)places.len / sizeof(gr_place);
    const size_t head_size = count ? (size_t)heads.len / count : 0;
    Py_BEGIN_ALLOW_THREADS
    for (size_t i = 0; i < count; i++)
        gr_locate((gr_place *)places.buf + i, (uint8_t *)heads.buf + i * head_size, head_size);
    Py_END_ALLOW_THREADS
    return gr_finish(true, (Py_buffer *[]){&places, &heads, NULL});
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

/* Reads a number and the blanks after it. */
static bool parse_number(const char **at, const char *end, int64_t *number)
{
    const char *start = *at, *p = start;
    int64_t value = 0;
    for (; p < end && *p >= '0' && *p <= '9'; p++) {
        if (p - start == MAX_DIGITS)
            return false;
        value = value * 10 + (*p - '0');
    }
    if (p == start)
        return false;
    while (p < end && is_blank(*p))
        p++;
    *number = value;
    *at = p;
    return true;
}

static Py_ssize_t parse_lines(const char *at, const char *end, int64_t *keys, int64_t *offsets,
                              Py_ssize_t room)
{
    for (Py_ssize_t count = 0;; count++) {
        while (at < end && (is_blank(*at) || is_line_end(*at)))
            at++;
        if (at == end)
            return count;
        if (count == room || !parse_number(&at, end, keys + count) ||
            !parse_number(&at, end, offsets + count) || (at < end && !is_line_end(*at)))
            return -1;
    }
}

GR_BINDING(parse_index)
{
    Py_buffer text, keys, offsets;
    if (!PyArg_ParseTuple(args, "y*w*w*", &text, &keys, &offsets))
        return NULL;
    Py_ssize_t count, room = (keys.len < offsets.len ? keys.len : offsets.len) / 8;
    Py_BEGIN_ALLOW_THREADS
    count = parse_lines(text.buf, (const char *)text.buf + text.len, keys.buf, offsets.buf, room);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&text);
    PyBuffer_Release(&keys);
    PyBuffer_Release(&offsets);
    return PyLong_FromSsize_t(count);
}
