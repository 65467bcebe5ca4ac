/* Memory that a thread keeps from one image to the next, and the message of a failure. */
#ifndef GR_BUFFERS_H
#define GR_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define GR_MESSAGE_SIZE 200
#define GR_NO_MEMORY "there is not enough memory"

/* It starts as zeros, and loses its contents when it grows. */
typedef struct {
    uint8_t *data;
    size_t size;
} gr_scratch;

static inline bool gr_reserve(gr_scratch *scratch, size_t size)
{
    if (size > scratch->size) {
        free(scratch->data);
        scratch->data = malloc(size);
        scratch->size = scratch->data ? size : 0;
    }
    return scratch->data != NULL;
}

static inline size_t gr_round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

/* Reserves `count` parts of the given sizes, each at the start of a cache line. */
static inline bool gr_reserve_parts(gr_scratch *scratch, size_t count, const size_t *sizes,
                                    void **parts)
{
    size_t total = 64;
    for (size_t i = 0; i < count; i++)
        total += gr_round_up(sizes[i], 64);
    if (!gr_reserve(scratch, total))
        return false;
    uint8_t *next = scratch->data + 64 - (uintptr_t)scratch->data % 64;
    for (size_t i = 0; i < count; next += gr_round_up(sizes[i++], 64))
        parts[i] = next;
    return true;
}

static inline bool gr_fail(char *message, const char *reason)
{
    snprintf(message, GR_MESSAGE_SIZE, "%s", reason);
    return false;
}

#endif
