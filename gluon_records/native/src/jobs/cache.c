#include "cache.h"

#include <string.h>

#include "../platform/atomics.h"

bool gr_is_cached(const gr_cached *cached)
{
    return cached->entry && gr_atomic_load(&cached->entry->ready);
}

bool gr_cache_image(const gr_cached *cached, const gr_encoded *image, gr_decoder_memory *memory)
{
    char message[GR_MESSAGE_SIZE];
    gr_cache_entry *entry = cached->entry;
    gr_pixels whole = {.box = {0, 0, cached->width, cached->height},
                       .reduction = cached->reduction,
                       .format = cached->channels == 1 ? GR_GREY : GR_RGB};
    if (!entry || gr_atomic_load(&entry->damaged))
        return false;
    if (!gr_decode_box(image, &whole, memory, message)) {
        gr_atomic_store(&entry->damaged, strcmp(message, GR_NO_MEMORY) != 0);
        return false;
    }
    /* Not decoded in place: another filler may finish first, and then the entry is being read. */
    const size_t row_size = (size_t)cached->width * (size_t)cached->channels;
    for (size_t y = 0; y < (size_t)cached->height; y++)
        memcpy(entry->levels + y * row_size, whole.first + y * whole.stride, row_size);
    gr_atomic_store(&entry->ready, 1);
    return true;
}
