#include "decode.h"

#include <string.h>

#include "attempt.h"
#include "reconstruct.h"

#define ROWS_PER_READ 16

static attempt first_attempt = BY_LIBJPEG;

/* In place, rounding as OpenCV and so MXNet do. The inks are stored inverted. */
static void convert_cmyk(uint8_t *row, size_t width, gr_format format)
{
    for (size_t x = 0; x < width; x++) {
        int black = row[4 * x + 3], rgb[3];
        for (int c = 0; c < 3; c++)
            rgb[c] = black - ((255 - row[4 * x + c]) * black >> 8);
        if (format == GR_GREY)
            row[x] = (uint8_t)((rgb[0] * 4899 + rgb[1] * 9617 + rgb[2] * 1868 + 8192) >> 14);
        else
            for (int c = 0; c < 3; c++)
                row[format * x + c] = (uint8_t)rgb[c];
    }
}

/* Returns the first column that will be decoded. */
static JDIMENSION narrow_to(j_decompress_ptr info, gr_box box)
{
    /* Chroma upsampling reads neighbours, and changes method on rows of under three samples. */
    int64_t margin = info->max_h_samp_factor > 1 ? 3 * info->max_h_samp_factor : 0;
    int64_t left = box.x > margin ? box.x - margin : 0, right = box.x + box.width + margin;
    if (right > info->output_width)
        right = info->output_width;
    JDIMENSION first = (JDIMENSION)left, width = (JDIMENSION)(right - left);
    jpeg_crop_scanline(info, &first, &width);

    /* libjpeg-turbo 2 forgets here that scaling may decode chroma to larger blocks than luma, and
     * would then upsample only a part of each row. */
    const JDIMENSION mcu_width = info->max_h_samp_factor * GR_LEAST_DECODED_EDGE(info);
    for (int c = 0; c < info->num_components; c++) {
        jpeg_component_info *component = info->comp_info + c;
        const JDIMENSION samples = component->h_samp_factor * GR_DECODED_EDGE(component);
        component->downsampled_width = (width * samples + mcu_width - 1) / mcu_width;
    }
    return first;
}

static void read_rows(j_decompress_ptr info, uint8_t *rows, size_t stride, JDIMENSION count)
{
    for (JDIMENSION done = 0; done < count;) {
        JSAMPROW targets[ROWS_PER_READ];
        JDIMENSION wanted = count - done < ROWS_PER_READ ? count - done : ROWS_PER_READ;
        for (JDIMENSION i = 0; i < wanted; i++)
            targets[i] = rows + (done + i) * stride;
        JDIMENSION got = jpeg_read_scanlines(info, targets, wanted);
        if (got == 0)
            gr_give_up((decoder *)info, CUT_SHORT);
        done += got;
    }
}

/* Reads `count` rows, of which the first is row `top` and starts at column `left` of the image. */
static void read_pixels(decoder *d, gr_pixels *pixels, gr_scratch *scratch, int64_t left,
                        int64_t top, JDIMENSION count)
{
    j_decompress_ptr info = &d->info;
    /* An aligned row would make libjpeg-turbo store past the cache, just before we read it. */
    size_t stride = ((size_t)info->output_width * info->output_components + 31) & ~(size_t)31;
    if (!gr_reserve(scratch, stride * count + 64))
        gr_give_up(d, GR_NO_MEMORY);
    uint8_t *rows = scratch->data + 4;
    read_rows(info, rows, stride, count);
    if (info->out_color_space == JCS_CMYK)
        for (JDIMENSION y = 0; y < count; y++)
            convert_cmyk(rows + y * stride, info->output_width, pixels->format);
    pixels->first = rows + (size_t)(pixels->box.y - top) * stride +
                    (size_t)(pixels->box.x - left) * pixels->format;
    pixels->stride = stride;
}

static void decode_by_libjpeg(decoder *d, gr_pixels *pixels, gr_scratch *scratch)
{
    j_decompress_ptr info = &d->info;
    const bool ended = gr_has_end_marker(info->src);
    jpeg_start_decompress(info);

    /* A file of several scans has been read to its end by now. */
    bool several_scans = jpeg_has_multiple_scans(info);
    bool smoothed = info->progressive_mode && !gr_has_every_coefficient(info);
    if (several_scans && d->ran_out && (smoothed || !info->progressive_mode))
        gr_refuse(d, CUT_SHORT);

    /* Only the last rows show a cut, and smoothing at a crop's edge would change pixels. */
    bool unproven = !ended && !several_scans && !d->lenient;
    JDIMENSION left = 0, top = 0, count = info->output_height;
    if (!unproven && !smoothed) {
        left = narrow_to(info, pixels->box);
        top = (JDIMENSION)pixels->box.y;
        count = (JDIMENSION)pixels->box.height;
        if (top > 0)
            jpeg_skip_scanlines(info, top);
    }
    read_pixels(d, pixels, scratch, left, top, count);

    /* Filler after a cut decodes without complaint, but does not end where the image does. */
    if (unproven && !d->ran_out && info->src->bytes_in_buffer > 1)
        gr_refuse(d, "its end marker is missing");
    if (!d->lenient && !several_scans && info->output_scanline == info->output_height &&
        gr_leaves_damage(info))
        gr_refuse(d, GR_LEFTOVER);
}

static gr_scan *begin_scan(decoder *d, gr_decoder_memory *memory, const gr_grid *grid, int64_t rows)
{
    if ((!memory->reader && !(memory->reader = gr_new_window_reader())) ||
        !gr_scan_begin(&memory->reader->scan, &d->info, (size_t)(grid->rows * grid->columns),
                       (size_t)(rows * grid->columns), gr_on_irregular_scan))
        gr_give_up(d, GR_NO_MEMORY);
    return &memory->reader->scan;
}

/* The pixels that the open window is for. */
static void reconstruct(decoder *d, gr_pixels *pixels, gr_decoder_memory *memory)
{
    const gr_reconstruction outcome = gr_reconstruct(memory->reader, pixels, &memory->pixels);
    if (outcome == GR_OUT_OF_MEMORY)
        gr_give_up(d, GR_NO_MEMORY);
    if (outcome == GR_OVERFLOWED)
        gr_retry(d, OVERFLOWING);
}

/* The same, where libjpeg has been started to make them. */
static void reconstruct_by_libjpeg(decoder *d, gr_pixels *pixels, gr_decoder_memory *memory)
{
    gr_window_reader *reader = memory->reader;
    const int64_t left = reader->window.x * reader->grid.mcu_width / pixels->reduction;
    const int64_t top = reader->window.y * reader->grid.mcu_height / pixels->reduction;
    gr_serve_window(reader);
    read_pixels(d, pixels, &memory->pixels, left, top,
                (JDIMENSION)(pixels->box.y + pixels->box.height - top));
}

static void decode_window(decoder *d, const gr_seek_points *points, gr_pixels *pixels,
                          gr_decoder_memory *memory)
{
    const gr_grid grid = gr_grid_of(&d->info);
    const gr_box window = gr_window_of(&grid, pixels);
    gr_shrink_to_window(&d->info, &grid, window);
    const bool is_ours = d->now == QUICK && gr_can_reconstruct(&d->info);
    /* Starting libjpeg takes 4% of a small image's time. It refuses bad tables, and supplies the
     * standard ones that frames of a video leave out. */
    if (!is_ours || !gr_scan_has_its_tables(&d->info))
        jpeg_start_decompress(&d->info);
    gr_scan *scan = begin_scan(d, memory, &grid, window.y + window.height);
    gr_open_window(memory->reader, &grid, window, points);
    if (is_ours)
        reconstruct(d, pixels, memory);
    else
        reconstruct_by_libjpeg(d, pixels, memory);
    if (points)
        return;

    /* Damage in the window's last row may show only at that row's end. */
    gr_scan_skip_to(scan, scan->needed_mcu);
    if (gr_scan_padding_is_rare(scan))
        gr_scan_skip_to(scan, scan->mcu_count);
    if (gr_scan_padding_is_rare(scan))
        gr_retry(d, UNPADDED);
}

static bool suits_our_decoder(decoder *d)
{
    return d->now <= OVERFLOWING && gr_scan_is_baseline(&d->info) && gr_has_end_marker(d->info.src);
}

static void learn(decoder *d, const gr_encoded *jpeg, gr_decoder_memory *memory)
{
    if (!suits_our_decoder(d))
        gr_retry(d, GIVE_UP);
    const gr_grid grid = gr_grid_of(&d->info);
    if (!gr_reserve(&memory->pixels, gr_seek_points_size(&grid)))
        gr_give_up(d, GR_NO_MEMORY);
    jpeg_start_decompress(&d->info);
    gr_scan *scan = begin_scan(d, memory, &grid, grid.rows);
    gr_seek_points *points = (gr_seek_points *)memory->pixels.data;
    points->grid = grid;
    points->scan_start = (size_t)(scan->start - jpeg->data);
    gr_learn_seek_points(scan, points);
    if (gr_scan_padding_is_rare(scan))
        gr_retry(d, GIVE_UP);
}

static void decode_box(decoder *d, const gr_encoded *jpeg, gr_pixels *pixels,
                       gr_decoder_memory *memory)
{
    const gr_box box = pixels->box;
    j_decompress_ptr info = &d->info;
    info->scale_denom = info->scale_num * (unsigned)pixels->reduction;
    jpeg_calc_output_dimensions(info);
    if (box.x < 0 || box.y < 0 || box.width < 1 || box.height < 1 ||
        box.x + box.width > info->output_width || box.y + box.height > info->output_height)
        gr_give_up(d, "the crop lies outside the image");
    info->out_color_space = info->num_components == 4   ? JCS_CMYK
                            : pixels->format == GR_GREY ? JCS_GRAYSCALE
                            : pixels->format == GR_RGB  ? JCS_EXT_RGB
                                                        : JCS_EXT_RGBX;
    if (jpeg->points || suits_our_decoder(d))
        decode_window(d, jpeg->points, pixels, memory);
    else
        decode_by_libjpeg(d, pixels, &memory->pixels);
}

/* Without `pixels`, this learns the seek points. */
static bool try_decode(decoder *d, const gr_encoded *jpeg, gr_pixels *pixels,
                       gr_decoder_memory *memory)
{
    if (setjmp(d->escape)) {
        jpeg_destroy_decompress(&d->info);
        return false;
    }
    gr_read_header(d, jpeg);
    if (pixels)
        decode_box(d, jpeg, pixels, memory);
    else
        learn(d, jpeg, memory);
    jpeg_destroy_decompress(&d->info);
    return true;
}

bool gr_jpeg_decode(const gr_encoded *jpeg, gr_pixels *pixels, gr_decoder_memory *memory,
                    char *message)
{
    for (attempt now = jpeg->lenient ? BY_LIBJPEG : first_attempt; now != GIVE_UP;) {
        decoder d = {.message = message, .lenient = jpeg->lenient, .now = now};
        if (try_decode(&d, jpeg, pixels, memory))
            return true;
        /* libjpeg, which may make the next attempt, gives whole rows of whole pixels. */
        pixels->plane_pitch = 0;
        pixels->row_places = NULL;
        memory->only_warned = d.only_warned;
        now = jpeg->points && d.next > OVERFLOWING ? GIVE_UP : d.next;
    }
    return false;
}

const gr_seek_points *gr_jpeg_learn(const gr_encoded *jpeg, gr_decoder_memory *memory)
{
    char message[GR_MESSAGE_SIZE];
    decoder d = {.message = message, .now = first_attempt};
    return try_decode(&d, jpeg, NULL, memory) ? (gr_seek_points *)memory->pixels.data : NULL;
}

/* 16 x 8 grey pixels, with a DC and an AC coefficient in each block. */
#define EIGHT(byte) byte byte byte byte byte byte byte byte
static const uint8_t sample[] =
    "\xFF\xD8\xFF\xDB\0\x43\0" EIGHT(EIGHT("\x20"))
    "\xFF\xC0\0\x0B\x08\0\x08\0\x10\x01\x01\x11\0"
    "\xFF\xC4\0\x14\x00\x01\0\0\0\0\0\0\0" EIGHT("\0") "\x02"
    "\xFF\xC4\0\x15\x10\x01\x01\0\0\0\0\0\0" EIGHT("\0") "\x00\x02"
    "\xFF\xDA\0\x08\x01\x01\0\0\x3F\0\x76\x50\xFF\xD9";

bool gr_jpeg_choose_huffman(void)
{
    const gr_encoded jpeg = {.data = sample, .size = sizeof sample - 1, .width = 16, .height = 8};
    const attempt ways[3] = {BY_LIBJPEG, OVERFLOWING, QUICK};
    gr_decoder_memory memory[3] = {0};
    gr_pixels pixels[3];
    char message[GR_MESSAGE_SIZE];
    gr_prepare_lanes();
    /* A later libjpeg-turbo may lay out its private structures otherwise. */
    bool works = gr_jpeg_is_turbo() && LIBJPEG_TURBO_VERSION_NUMBER < 4000000;
    for (int i = 0; works && i < 3; i++) {
        decoder d = {.message = message, .now = ways[i]};
        pixels[i] = (gr_pixels){.box = {8, 0, 8, 8}, .reduction = 1, .format = GR_GREY};
        works = try_decode(&d, &jpeg, pixels + i, memory + i) &&
                (i == 0 || (memory[i].reader && memory[i].reader->row == 1 &&
                            !memcmp(pixels[0].first, pixels[i].first, 8)));
    }
    for (int i = 0; i < 3; i++) {
        gr_free_window_reader(memory[i].reader);
        free(memory[i].pixels.data);
    }
    first_attempt = works ? QUICK : BY_LIBJPEG;
    return works;
}
