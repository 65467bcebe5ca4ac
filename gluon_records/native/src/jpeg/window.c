#include "window.h"

#include <string.h>

#include "../vectors.h"
#include "idct.h"

/* How libjpeg's private jpeg_entropy_decoder and jpeg_d_coef_controller begin, from libjpeg 6b to
 * libjpeg-turbo 3. */
typedef struct {
    void (*start_pass)(j_decompress_ptr info);
    boolean (*decode_mcu)(j_decompress_ptr info, JBLOCKROW *blocks);
} entropy_methods;

typedef struct {
    void (*start_input_pass)(j_decompress_ptr info);
    int (*consume_data)(j_decompress_ptr info);
    void (*start_output_pass)(j_decompress_ptr info);
    int (*decompress_data)(j_decompress_ptr info, JSAMPIMAGE samples);
} coefficient_methods;

gr_window_reader *gr_new_window_reader(void)
{
    /* Not cleared as a whole, which would take longer than decoding a small image. */
    gr_window_reader *reader = malloc(sizeof *reader);
    if (reader) {
        gr_scan_init(&reader->scan);
        reader->held = GR_LANES_MOST_BLOCKS;
    }
    return reader;
}

void gr_free_window_reader(gr_window_reader *reader)
{
    if (reader)
        gr_scan_release(&reader->scan);
    free(reader);
}

/* As much of a row of the window as `blocks` holds. */
static void read_run(gr_window_reader *reader)
{
    gr_scan *scan = &reader->scan;
    const gr_box window = reader->window;
    if (reader->column == 0 && reader->points)
        gr_seek(scan, reader->points, window.y + reader->row, window.x, window.width);
    else if (reader->column == 0)
        gr_scan_skip_to(scan, (size_t)((window.y + reader->row) * reader->grid.columns + window.x));
    const int64_t count =
        gr_least(window.width - reader->column, GR_LANES_MOST_BLOCKS / scan->layout.count);
    reader->used = 0;
    reader->held = (size_t)(count * scan->layout.count);
    gr_scan_read(scan, (size_t)count, reader->blocks);
    if ((reader->column += count) == window.width) {
        reader->column = 0;
        reader->row++;
    }
}

static boolean hand_over_mcu(j_decompress_ptr info, JBLOCKROW *blocks)
{
    gr_window_reader *reader = info->client_data;
    if (reader->used == reader->held) {
        memset(reader->blocks, 0, reader->held * sizeof(JBLOCK));
        read_run(reader);
    }
    for (int b = 0; b < info->blocks_in_MCU; b++)
        memcpy(blocks[b], reader->blocks + reader->used + b, sizeof(JBLOCK));
    reader->used += (size_t)info->blocks_in_MCU;
    return TRUE;
}

#ifdef GR_X86_VECTORS
/* The inverse DCT of the run that is held, which starts at MCU `column` of the window. */
static void transform_run(gr_window_reader *reader, JSAMPIMAGE samples, size_t column)
{
    j_decompress_ptr info = reader->scan.info;
    const size_t step = (size_t)info->blocks_in_MCU, count = reader->held / step;
    JBLOCK *block = reader->blocks;
    for (int c = 0; c < info->comps_in_scan; c++) {
        const jpeg_component_info *component = info->cur_comp_info[c];
        const size_t width = (size_t)component->MCU_width * DCTSIZE;
        for (size_t y = 0; y < (size_t)component->MCU_height * DCTSIZE; y += DCTSIZE)
            for (size_t x = 0; x < width; x += DCTSIZE, block++)
                reader->overflowed |=
                    !gr_idct(block, count, step, reader->quantisation[c],
                             samples[component->component_index] + y, column * width + x, width);
    }
}

static int hand_over_samples(j_decompress_ptr info, JSAMPIMAGE samples)
{
    gr_window_reader *reader = info->client_data;
    do {
        const size_t column = (size_t)reader->column;
        read_run(reader);
        transform_run(reader, samples, column);
    } while (reader->column);
    info->input_iMCU_row = ++info->output_iMCU_row;
    return info->output_iMCU_row < info->total_iMCU_rows ? JPEG_ROW_COMPLETED : JPEG_SCAN_COMPLETED;
}

static bool can_transform(j_decompress_ptr info)
{
    bool can = gr_vectors && (info->comps_in_scan > 1 || info->max_v_samp_factor == 1);
    for (int c = 0; c < info->num_components; c++)
        can &=
            info->comp_info[c].component_needed && GR_DECODED_EDGE(info->comp_info + c) == DCTSIZE;
    return can;
}

static void take_over_transforms(gr_window_reader *reader)
{
    j_decompress_ptr info = reader->scan.info;
    for (unsigned place = 0; place < DCTSIZE2; place++) {
        reader->scan.layout.places[place] = gr_idct_place(reader->scan.layout.places[place]);
        for (int c = 0; c < info->comps_in_scan; c++)
            reader->quantisation[c][gr_idct_place(place)] =
                (JCOEF)info->cur_comp_info[c]->quant_table->quantval[place];
    }
    ((coefficient_methods *)info->coef)->decompress_data = hand_over_samples;
}
#endif

void gr_serve_window(gr_window_reader *reader, const gr_grid *grid, gr_box window,
                     const gr_seek_points *points, bool own_idct)
{
    j_decompress_ptr info = reader->scan.info;
    reader->grid = *grid;
    reader->window = window;
    reader->points = points;
    reader->overflowed = false;
    reader->row = reader->column = 0;
    memset(reader->blocks, 0, reader->held * sizeof(JBLOCK));
    reader->used = reader->held = 0;
    info->client_data = reader;
    ((entropy_methods *)info->entropy)->decode_mcu = hand_over_mcu;
#ifdef GR_X86_VECTORS
    if (own_idct && can_transform(info))
        take_over_transforms(reader);
#else
    (void)own_idct;
#endif
}
