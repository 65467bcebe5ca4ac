/* libjpeg-turbo's bare decode of a box from each of some JPEGs: no resampling and no output. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

typedef struct {
    int64_t start, size, x, y, width, height;
} job;

void decode_boxes(const uint8_t *block, const job *jobs, int64_t count)
{
    enum { ROWS = 16, ROW_SIZE = 4 * JPEG_MAX_DIMENSION };
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    uint8_t *pixels = malloc(ROWS * (ROW_SIZE + 64));
    info.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&info);
    for (const job *j = jobs; j < jobs + count; j++) {
        jpeg_mem_src(&info, block + j->start, (unsigned long)j->size);
        jpeg_read_header(&info, TRUE);
        info.out_color_space = info.num_components == 4 ? JCS_CMYK : JCS_RGB;
        jpeg_start_decompress(&info);
        JDIMENSION x = (JDIMENSION)j->x, width = (JDIMENSION)j->width;
        jpeg_crop_scanline(&info, &x, &width);
        jpeg_skip_scanlines(&info, (JDIMENSION)j->y);
        JSAMPROW rows[ROWS];
        for (size_t i = 0; i < ROWS; i++) /* unaligned, or they would be stored past the cache */
            rows[i] = pixels + 4 + i * ((width * info.output_components + 31) & ~31u);
        for (int64_t left = j->height; left > 0;)
            left -= jpeg_read_scanlines(&info, rows, left < ROWS ? (JDIMENSION)left : ROWS);
        jpeg_abort_decompress(&info);
    }
    jpeg_destroy_decompress(&info);
    free(pixels);
}
