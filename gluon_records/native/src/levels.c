#include "levels.h"

#include <string.h>

#include "vectors.h"

#ifdef GR_X86_VECTORS
/* Returns how many pixels are done. It reads no further than the row's end. */
GR_AVX2 static size_t widen_avx2(const uint8_t *rgb, size_t count, size_t next_row, uint8_t *rgbx)
{
    const __m256i order = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1));
    size_t x = 0;
    for (; x + 10 <= count; x += 8) {
        _mm_prefetch((const char *)rgb + 3 * x + next_row, _MM_HINT_T0);
        const __m256i lanes = gr_load_lanes(rgb + 3 * x, rgb + 3 * x + 12);
        _mm256_storeu_si256((__m256i *)(rgbx + 4 * x), _mm256_shuffle_epi8(lanes, order));
    }
    return x;
}
#endif

/* `next_row` is the distance to a row that will be wanted soon. */
static void widen(const uint8_t *rgb, size_t count, size_t next_row, uint8_t *rgbx)
{
    size_t x = GR_BY_VECTORS(widen_avx2(rgb, count, next_row, rgbx));
    for (; x + 1 < count; x++)
        memcpy(rgbx + 4 * x, rgb + 3 * x, 4);
    memcpy(rgbx + 4 * x, rgb + 3 * x, 3);
    (void)next_row;
}

bool gr_cut_levels(const gr_levels *image, gr_pixels *pixels, gr_scratch *scratch, char *message)
{
    const gr_box box = pixels->box;
    if (box.x + box.width > image->width || box.y + box.height > image->height)
        return gr_fail(message, "the crop lies outside the image");
    const size_t channels = pixels->format == GR_GREY ? 1 : 3;
    const size_t count = (size_t)box.width, rows = (size_t)box.height;
    const size_t stride = (size_t)image->width * channels;
    const uint8_t *first = image->data + (size_t)box.y * stride + (size_t)box.x * channels;
    if (image->has_slack && pixels->format != GR_RGBX) {
        pixels->first = first;
        pixels->stride = stride;
        return true;
    }
    pixels->stride = count * pixels->format;
    if (!gr_reserve(scratch, pixels->stride * rows + GR_SLACK))
        return gr_fail(message, GR_NO_MEMORY);
    pixels->first = scratch->data;
    for (size_t y = 0; y < rows; y++) {
        uint8_t *to = scratch->data + y * pixels->stride;
        if (pixels->format == GR_RGBX)
            widen(first + y * stride, count, y + 4 < rows ? 4 * stride : 0, to);
        else
            memcpy(to, first + y * stride, count * channels);
    }
    return true;
}
