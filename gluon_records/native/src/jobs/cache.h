/* The entries of a cache of decoded images. Python's `ImageCache` reserves them. */
#ifndef GR_CACHE_H
#define GR_CACHE_H

#include "../codecs/codecs.h"

typedef struct {
    int64_t ready, damaged, for_python[6];
    uint8_t levels[]; /* HWC, and GR_SLACK bytes may be read after them */
} gr_cache_entry;

/* One image's entry, or none. Its image is at 1 / `reduction` of its size, rounded up. */
typedef struct {
    gr_cache_entry *entry;
    int64_t width, height;
    int channels, reduction;
} gr_cached;

bool gr_is_cached(const gr_cached *cached);

/* Decodes all of the image into its entry. False if it has none, or is damaged anywhere. */
bool gr_cache_image(const gr_cached *cached, const gr_encoded *image, gr_decoder_memory *memory);

#endif
