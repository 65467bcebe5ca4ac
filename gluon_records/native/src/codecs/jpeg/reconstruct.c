#include "reconstruct.h"

#include <string.h>

#include "../../kernels/avx2/avx2.h"
#include "idct.h"
#include "ycbcr.h"

#ifdef GR_X86_64

#define MARGIN (2 * GR_YCBCR_STEP) /* on each side of a row of samples */

/* The samples of one component. It holds the latest two rows of MCUs, as a ring. */
typedef struct {
    uint8_t *samples;
    size_t stride;
    int64_t width, height, mcu_width, mcu_height; /* in samples; the first two of the window */
    JCOEF quantisation[DCTSIZE2];
} plane;

static uint8_t *row_of(const plane *p, int64_t y)
{
    return p->samples + (size_t)(y & (2 * p->mcu_height - 1)) * p->stride + MARGIN;
}

bool gr_can_reconstruct(j_decompress_ptr info)
{
    const jpeg_component_info *luma = info->comp_info;
    if (GR_DECODED_EDGE(luma) != DCTSIZE)
        return false;
    if (info->jpeg_color_space == JCS_GRAYSCALE)
        return true;
    bool can = info->jpeg_color_space == JCS_YCbCr && info->out_color_space != JCS_GRAYSCALE &&
               luma->v_samp_factor <= luma->h_samp_factor && luma->h_samp_factor <= 2;
    /* libjpeg upsamples rows of under three samples in another way. */
    for (int c = 1; can && c < 3; c++)
        can = luma[c].h_samp_factor == 1 && luma[c].v_samp_factor == 1 &&
              luma[c].downsampled_width > 2 && info->cur_comp_info[c] == luma + c;
    return can;
}

static void lay_out_for_idct(gr_window_reader *reader, plane *planes)
{
    j_decompress_ptr info = reader->scan.info;
    uint8_t *places = reader->scan.layout.places;
    for (unsigned place = 0; place < DCTSIZE2; place++) {
        places[place] = gr_idct_place(places[place]);
        for (int c = 0; c < info->num_components; c++)
            planes[c].quantisation[gr_idct_place(place)] =
                (JCOEF)info->comp_info[c].quant_table->quantval[place];
    }
}

/* Reads the window's next row of MCUs into the planes. False if a block overflows. */
static bool transform_row(gr_window_reader *reader, const plane *planes, int count)
{
    const size_t step = (size_t)reader->scan.layout.count;
    const int64_t row = reader->row;
    bool fits = true;
    while (reader->row == row) {
        const int64_t column = reader->column;
        const size_t mcus = gr_read_run(reader);
        JBLOCK *block = reader->blocks;
        for (const plane *p = planes; p < planes + count; p++)
            for (int64_t y = 0; y < p->mcu_height; y += DCTSIZE)
                for (int64_t x = 0; x < p->mcu_width; x += DCTSIZE, block++)
                    fits &= gr_idct(block, mcus, step, p->quantisation,
                                    row_of(p, row * p->mcu_height + y) + column * p->mcu_width + x,
                                    p->stride, (size_t)p->mcu_width);
        reader->held = 0; /* the transform has cleared them */
    }
    /* Upsampling takes the first and the last chroma sample for their own neighbours. */
    for (const plane *p = planes + 1; p < planes + count; p++)
        for (int64_t y = 0; y < DCTSIZE; y++) {
            uint8_t *samples = row_of(p, row * DCTSIZE + y);
            samples[-1] = samples[0];
            samples[p->width] = samples[p->width - 1];
        }
    return fits;
}

/* What row `y` of the window's pixels is made of, from the even column `x` on. */
static gr_ycbcr_row samples_at(const plane planes[3], gr_subsampling subsampling, int64_t x,
                               int64_t y)
{
    int64_t nearest = y, farther = y;
    if (subsampling == GR_420) {
        nearest = y / 2;
        farther = y % 2 ? gr_least(nearest + 1, planes[1].height - 1) : nearest - (nearest > 0);
    }
    gr_ycbcr_row row = {.luma = row_of(planes, y) + x};
    for (int c = 0; c < 2; c++) {
        row.nearest[c] = row_of(planes + 1 + c, nearest) + (subsampling == GR_444 ? x : x / 2);
        row.farther[c] = row_of(planes + 1 + c, farther) + (subsampling == GR_444 ? x : x / 2);
    }
    return row;
}

/* Reserves the planes, and returns `size` bytes beside them, or NULL. */
static uint8_t *reserve(const gr_window_reader *reader, plane planes[3], size_t size,
                        gr_scratch *scratch)
{
    j_decompress_ptr info = reader->scan.info;
    size_t sizes[4] = {0, 0, 0, size};
    void *parts[4];
    for (int c = 0; c < 3; c++) {
        plane *p = planes + c;
        const jpeg_component_info *component = info->comp_info + c % info->num_components;
        p->width = component->downsampled_width;
        p->height = component->downsampled_height;
        p->mcu_width = c ? DCTSIZE : reader->grid.mcu_width;
        p->mcu_height = c ? DCTSIZE : reader->grid.mcu_height;
        p->stride = (size_t)(reader->window.width * p->mcu_width) + 2 * MARGIN;
        sizes[c] = 2 * (size_t)p->mcu_height * p->stride;
    }
    if (!gr_reserve_parts(scratch, 4, sizes, parts))
        return NULL;
    for (int c = 0; c < 3; c++) {
        planes[c].samples = parts[c];
        if (c >= info->num_components) /* a grey image has neutral chroma */
            memset(parts[c], CENTERJSAMPLE, sizes[c]);
    }
    return parts[3];
}

gr_reconstruction gr_reconstruct(gr_window_reader *reader, gr_pixels *pixels, gr_scratch *scratch)
{
    const gr_grid *grid = &reader->grid;
    const gr_subsampling subsampling =
        grid->mcu_height > DCTSIZE ? GR_420 : grid->mcu_width > DCTSIZE ? GR_422 : GR_444;
    const gr_box box = pixels->box;
    const int64_t lead = box.x % 2, left = box.x - lead - reader->window.x * grid->mcu_width;
    const int64_t top = box.y - reader->window.y * grid->mcu_height;
    const size_t width = (size_t)(lead + box.width);
    const size_t stride = gr_round_up(width, GR_YCBCR_STEP) * pixels->format;
    plane planes[3];
    uint8_t *out = reserve(reader, planes, stride * (size_t)box.height + 2 * GR_SLACK, scratch);
    if (!out)
        return GR_OUT_OF_MEMORY;
    pixels->first = out + lead * pixels->format;
    pixels->stride = stride;

    lay_out_for_idct(reader, planes);
    for (int64_t y = top; y < top + box.height; y++, out += stride) {
        /* In 4:2:0, the last row of an MCU needs chroma from the MCU below. */
        const int64_t lowest = gr_least(y + (subsampling == GR_420), planes->height - 1);
        while (reader->row * grid->mcu_height <= lowest)
            if (!transform_row(reader, planes, reader->scan.info->num_components))
                return GR_OVERFLOWED;
        const gr_ycbcr_row row = samples_at(planes, subsampling, left, y);
        if (pixels->format == GR_GREY)
            memcpy(out, row.luma, width);
        else
            gr_convert_ycbcr(&row, subsampling, width, pixels->format, out);
    }
    return GR_RECONSTRUCTED;
}

#else /* libjpeg does it all */

gr_reconstruction gr_reconstruct(gr_window_reader *reader, gr_pixels *pixels, gr_scratch *scratch)
{
    (void)reader, (void)pixels, (void)scratch;
    return GR_OVERFLOWED;
}

#endif
