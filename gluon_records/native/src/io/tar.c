#include "tar.h"

#include <string.h>

#include "crc.h"

enum { BLOCK = 512, NAME_SIZE = 100, SIZE_AT = 124, SIZE_SIZE = 12, SUM_AT = 148, SUM_SIZE = 8 };
enum { TYPE_AT = 156, MAGIC_AT = 257, PREFIX_AT = 345, PREFIX_SIZE = 155 };

typedef struct {
    uint8_t text[GR_WINDOW_SIZE];
    size_t size;
} entry_name;

static int64_t padded(int64_t size)
{
    return (size + BLOCK - 1) / BLOCK * BLOCK;
}

/* The value of octal digits that a NUL, or a space and then a NUL or the end, follows; or -1. */
static int64_t octal(const uint8_t *field, size_t size)
{
    int64_t value = 0;
    size_t at = 0;
    for (; at < size && field[at] >= '0' && field[at] <= '7'; at++)
        value = value * 8 + (field[at] - '0');
    if (at < size && field[at] == ' ')
        at++;
    return at == size || !field[at] ? value : -1;
}

/* The size that the header at `at` states, or -1 unless it is valid and that much follows. */
static int64_t read_header(gr_reader *reader, int64_t at, const uint8_t **header)
{
    const uint8_t *block = *header = gr_peek(reader, at, BLOCK);
    if (!block)
        return -1;
    uint32_t sum = SUM_SIZE * ' ';
    for (int i = 0; i < BLOCK; i++)
        sum += block[i];
    for (int i = 0; i < SUM_SIZE; i++)
        sum -= block[SUM_AT + i];
    const int64_t size = octal(block + SIZE_AT, SIZE_SIZE);
    const bool is_valid = size >= 0 && octal(block + SUM_AT, SUM_SIZE) == sum;
    return is_valid && padded(size) <= reader->file->size - at - BLOCK ? size : -1;
}

/* Adds the text up to its first NUL. */
static void append(entry_name *name, const uint8_t *text, size_t most)
{
    const uint8_t *end = memchr(text, 0, most);
    const size_t size = end ? (size_t)(end - text) : most;
    memcpy(name->text + name->size, text, size);
    name->size += size;
}

static bool starts_with(const uint8_t *text, size_t size, const char *start)
{
    return size >= strlen(start) && !memcmp(text, start, strlen(start));
}

/* Takes any path from records of the form "LENGTH KEY=VALUE\n". False if they are unusual. */
static bool parse_pax(const uint8_t *data, size_t size, entry_name *name)
{
    while (size) {
        size_t length = 0, digits = 0;
        for (; digits < size && digits < 4 && data[digits] >= '0' && data[digits] <= '9'; digits++)
            length = length * 10 + (size_t)(data[digits] - '0');
        if (length > size || length < digits + 4 || data[digits] != ' ' || data[length - 1] != '\n')
            return false;
        const uint8_t *record = data + digits + 1;
        const size_t record_size = length - digits - 2;
        if (*record == '=' || !memchr(record, '=', record_size) ||
            starts_with(record, record_size, "size=") ||
            starts_with(record, record_size, "GNU.sparse."))
            return false;
        if (starts_with(record, record_size, "path=")) {
            name->size = 0;
            append(name, record + strlen("path="), record_size - strlen("path="));
            if (!name->size)
                return false;
        }
        data += length;
        size -= length;
    }
    return true;
}

static void take_plain_name(const uint8_t *header, entry_name *name)
{
    if (!memcmp(header + MAGIC_AT, "ustar", sizeof "ustar") && header[PREFIX_AT]) {
        append(name, header + PREFIX_AT, PREFIX_SIZE);
        name->text[name->size++] = '/';
    }
    append(name, header, NAME_SIZE);
}

/* Lists the entry at `at` if it is a file. Returns where the next begins, or -1 to stop before it. */
static int64_t pass_entry(gr_reader *reader, int64_t at, gr_tar_listing *listing)
{
    entry_name name;
    name.size = 0;
    const uint8_t *header;
    int64_t size = read_header(reader, at, &header);
    if (size >= 0 && (header[TYPE_AT] == 'x' || header[TYPE_AT] == 'L')) {
        const bool is_pax = header[TYPE_AT] == 'x';
        const uint8_t *data = gr_peek(reader, at + BLOCK, size);
        if (!data || (is_pax && !parse_pax(data, (size_t)size, &name)))
            return -1;
        if (!is_pax)
            append(&name, data, (size_t)size);
        at += BLOCK + padded(size);
        size = read_header(reader, at, &header);
    }
    if (size == 0 && header[TYPE_AT] == '5') /* a folder */
        return at + BLOCK;
    if (size < 0 || (header[TYPE_AT] != '0' && header[TYPE_AT] != 0))
        return -1;
    if (!name.size)
        take_plain_name(header, &name);
    if (listing->count == listing->most_files ||
        name.size >= listing->most_name_bytes - listing->name_bytes)
        return -1;
    listing->files[listing->count++] = (gr_tar_file){at + BLOCK, size, gr_crc32(header, BLOCK)};
    memcpy(listing->names + listing->name_bytes, name.text, name.size);
    listing->name_bytes += name.size;
    listing->names[listing->name_bytes++] = 0;
    return at + BLOCK + padded(size);
}

int64_t gr_list_tar(gr_reader *reader, int64_t start, gr_tar_listing *listing)
{
    for (int64_t next; (next = pass_entry(reader, start, listing)) >= 0;)
        start = next;
    return start;
}
