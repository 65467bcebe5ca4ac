/* Many reads at once, on threads that last for one call. So none outlives it, or meets a fork. */
#ifndef GR_READERS_H
#define GR_READERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GR_MOST_READERS 256

typedef struct {
    int64_t wanted; /* how many reads at once, with the caller's own */
    int64_t *spare; /* how many more threads the process may start. Calls share it */
} gr_readers;

/* Returns whether read number `i` has succeeded. */
typedef bool gr_one_read(const void *context, size_t i);

/* Begins `count` reads in their order, and sets `succeeded` for each. Returns the sum of their
 * times in seconds. With fewer threads than are wanted, or with none, it only takes longer. */
double gr_read_together(gr_readers readers, gr_one_read *read, const void *context, size_t count,
                        bool *succeeded);

#endif
