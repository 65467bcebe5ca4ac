#include "reconstruct.h"

#include <string.h>

#include "../../kernels/kernels.h"
#include "variants.h"

/* With more rows wanted than this, a whole block is quicker than its single rows. */
#define MOST_SINGLE_ROWS 3
#define MARGIN GR_YCBCR_STEP /* on each side of a row of samples */

/* The samples of one component. It holds the latest two rows of MCUs, as a ring. */
typedef struct {
    uint8_t *samples;
    size_t stride;
    int64_t width, height, mcu_width, mcu_height; /* in samples; the first two of the window */
    bool is_halved;                               /* in height, as the chroma of 4:2:0 is */
    JCOEF quantisation[DCTSIZE2];
} plane;

static uint8_t *row_of(const plane *p, int64_t y)
{
    return p->samples + (size_t)(y & (2 * p->mcu_height - 1)) * p->stride + MARGIN;
}

bool gr_can_reconstruct(j_decompress_ptr info)
{
    const jpeg_component_info *luma = info->comp_info;
    if (!gr_kernels->jpeg->has_vectors || GR_DECODED_EDGE(luma) != DCTSIZE)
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
                (JCOEF)info->quant_tbl_ptrs[info->comp_info[c].quant_tbl_no]->quantval[place];
    }
}

/* The rows of the window's pixels that are to be made. */
typedef struct {
    int64_t top, count;
    const int32_t *places; /* as `read_rows` of gr_pixels */
} wanted_rows;

static bool is_wanted(const wanted_rows *rows, int64_t y)
{
    const int64_t number = y - rows->top;
    return number >= 0 && number < rows->count && (!rows->places || rows->places[number] >= 0);
}

/* A bit for each row of an MCU, from bit 1 on, and for the row on either side of it. */
static unsigned wanted_around(const wanted_rows *rows, const gr_grid *grid, int64_t mcu_row)
{
    unsigned bits = 0;
    for (int n = 0; n < grid->mcu_height + 2; n++)
        bits |= (unsigned)is_wanted(rows, mcu_row * grid->mcu_height + n - 1) << n;
    return bits;
}

/* From those, a bit for each row of samples that is needed of the MCU in one plane. */
static unsigned needed_samples(const plane *p, unsigned wanted)
{
    if (!p->is_halved)
        return wanted >> 1 & ((1u << p->mcu_height) - 1);
    unsigned needed = 0;
    /* Such a row serves two rows of pixels, and one more on each side. */
    for (int row = 0; row < DCTSIZE; row++)
        needed |= (unsigned)((wanted >> 2 * row & 15) != 0) << row;
    return needed;
}

/* Makes the `needed` rows of a run, or more. False if a block overflows. */
static bool transform_run(const gr_block_run *run, unsigned needed, uint8_t *samples, size_t stride)
{
    const struct gr_jpeg_kernels *kernels = gr_kernels->jpeg;
    int count = 0;
    for (int row = 0; row < DCTSIZE; row++)
        count += needed >> row & 1;
    if (count > MOST_SINGLE_ROWS)
        return kernels->idct(run, samples, stride);
    bool fits = true;
    for (int row = 0; row < DCTSIZE; row++)
        if (needed >> row & 1)
            fits &= kernels->idct_of_row(run, row, samples + (size_t)row * stride);
    kernels->clear_blocks(run);
    return fits;
}

/* Reads the window's next row of MCUs into the planes. False if a block overflows. */
static bool transform_row(gr_window_reader *reader, const plane *planes, const wanted_rows *rows)
{
    const int count = reader->scan.info->num_components;
    const int64_t row = reader->row;
    const unsigned wanted = rows->places ? wanted_around(rows, &reader->grid, row) : ~0u;
    unsigned needed[3] = {0};
    for (int c = 0; c < count; c++)
        needed[c] = needed_samples(planes + c, wanted);
    if (!needed[0] && !needed[1]) {
        reader->row++; /* the next row's reading passes over this one */
        return true;
    }
    bool fits = true;
    while (reader->row == row) {
        const int64_t column = reader->column;
        gr_block_run run = {.blocks = reader->blocks, .step = (size_t)reader->scan.layout.count};
        run.count = gr_read_run(reader);
        for (const plane *p = planes; p < planes + count; p++) {
            run.spacing = (size_t)p->mcu_width;
            run.quantisation = p->quantisation;
            for (int64_t y = 0; y < p->mcu_height; y += DCTSIZE) {
                uint8_t *samples = row_of(p, row * p->mcu_height + y) + column * p->mcu_width;
                for (int64_t x = 0; x < p->mcu_width; x += DCTSIZE, run.blocks++)
                    fits &= transform_run(&run, needed[p - planes] >> y, samples + x, p->stride);
            }
        }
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
        p->is_halved = p->mcu_height < reader->grid.mcu_height;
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
    const size_t pitch = gr_round_up(width, GR_YCBCR_STEP);
    pixels->plane_pitch = pixels->may_be_planar ? pitch : 0;
    pixels->row_places = pixels->read_rows;
    const size_t runs = pixels->plane_pitch ? gr_channels_of(pixels->format) : 1;
    pixels->stride = runs * pitch * gr_pixel_size(pixels);
    const int64_t row_count = pixels->read_rows ? pixels->read_rows[box.height - 1] + 1 : box.height;
    const size_t size = pixels->stride * (size_t)row_count + pitch + 2 * GR_SLACK;
    plane planes[3];
    uint8_t *out = reserve(reader, planes, size, scratch);
    if (!out)
        return GR_OUT_OF_MEMORY;
    pixels->first = out + (size_t)lead * gr_pixel_size(pixels);

    lay_out_for_idct(reader, planes);
    const wanted_rows rows = {top, box.height, pixels->read_rows};
    for (int64_t y = top; y < top + box.height; y++) {
        if (!is_wanted(&rows, y))
            continue;
        /* In 4:2:0, the last row of an MCU needs chroma from the MCU below. */
        const int64_t lowest = gr_least(y + (subsampling == GR_420), planes->height - 1);
        while (reader->row * grid->mcu_height <= lowest)
            if (!transform_row(reader, planes, &rows))
                return GR_OVERFLOWED;
        const gr_ycbcr_row row = samples_at(planes, subsampling, left, y);
        if (pixels->format == GR_GREY)
            memcpy(out, row.luma, width);
        else
            gr_kernels->jpeg->convert_ycbcr(&row, subsampling, width, pixels->format,
                                            pixels->plane_pitch, out);
        out += pixels->stride;
    }
    return GR_RECONSTRUCTED;
}
