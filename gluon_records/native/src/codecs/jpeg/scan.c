#include "scan.h"

#include <string.h>

#include "../../kernels/kernels.h"
#include "huffman.h"
#include "variants.h"

#define MAX_STRAY_BYTES 32
#define SLACK (GR_LANES_SLACK > GR_MCU_SLACK ? GR_LANES_SLACK : GR_MCU_SLACK)
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

static const uint8_t natural_order[DCTSIZE2] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};

bool gr_leftover_is_damage(const uint8_t *end, size_t size)
{
    /* The first few may be the encoder's last bits, before its padding. */
    return size > MAX_STRAY_BYTES && memcmp(end - size + 8, end - size + 9, size - 9) != 0;
}

/* Copies until `plain` has `wanted` bytes, or up to the next marker. */
static void unstuff(gr_scan *scan, size_t wanted)
{
    const uint8_t *from = scan->coded;
    uint8_t *const plain = scan->plain.data;
    size_t size = scan->plain_size;
    if (gr_kernels->jpeg->has_vectors && size < wanted && !scan->plain_is_whole)
        size += gr_kernels->jpeg->unstuff(&from, scan->end, plain + size, wanted - size);
    while (size < wanted && !scan->plain_is_whole) {
        const size_t rest = (size_t)(scan->end - from), most = LEAST(rest, wanted - size);
        const uint8_t *mark = memchr(from, 0xFF, most);
        const bool stuffed = mark && mark + 1 < scan->end && mark[1] == 0;
        const size_t length = mark ? (size_t)(mark - from) + stuffed : most;
        memcpy(plain + size, from, length);
        size += length;
        from += length + stuffed;
        if (mark ? !stuffed : from == scan->end) {
            scan->plain_is_whole = true;
            /* No lanes run on a short interval, of which there may be one for each MCU. */
            memset(plain + size, 0, size < GR_LANES_LEAST_SPAN ? GR_MCU_SLACK : SLACK);
        }
    }
    scan->coded = from;
    scan->plain_size = size;
}

static void start_interval(gr_scan *scan, const uint8_t *coded, gr_cursor cursor)
{
    scan->coded = coded;
    scan->plain_size = scan->counted = scan->lanes_reach = 0;
    scan->plain_is_whole = false;
    scan->counted_offset = (size_t)(coded - scan->start);
    scan->cursor = cursor;
    scan->until_restart = scan->info->restart_interval ? scan->info->restart_interval : SIZE_MAX;
}

/* The whole bytes between the cursor and the next marker. */
static size_t stray_bytes(gr_scan *scan)
{
    unstuff(scan, SIZE_MAX);
    return (scan->plain_size * 8 - scan->cursor.position) / 8;
}

static void refuse_leftover(gr_scan *scan, size_t stray)
{
    if (gr_leftover_is_damage(scan->plain.data + scan->plain_size, stray))
        scan->escape(scan->info, GR_LEFTOVER);
}

/* Ones fill an interval's last byte. Some webcams add a whole byte of them if that is full. */
static bool ends_in_a_byte_of_ones(const gr_scan *scan)
{
    return scan->plain_size * 8 - scan->cursor.position == 8 &&
           scan->plain.data[scan->plain_size - 1] == 0xFF;
}

static void restart(gr_scan *scan)
{
    const size_t stray = stray_bytes(scan);
    const uint8_t *marker = scan->coded;
    while (scan->end - marker > 2 && marker[0] == 0xFF && marker[1] == 0xFF)
        marker++;
    if (scan->end - marker < 2 || marker[0] != 0xFF ||
        marker[1] != JPEG_RST0 + (scan->restarts++ & 7))
        scan->escape(scan->info, NULL);
    refuse_leftover(scan, stray);
    scan->padded_restarts += stray > 0 && !ends_in_a_byte_of_ones(scan);
    start_interval(scan, marker + 2, (gr_cursor){0});
}

/* About how many bytes the MCUs that are still needed take, if all that are left are alike. */
static size_t needed_bytes(const gr_scan *scan)
{
    const size_t left =
        scan->plain_size - scan->cursor.position / 8 + (size_t)(scan->end - scan->coded);
    if (scan->next_mcu >= scan->needed_mcu)
        return left;
    return (size_t)((uint64_t)left * (scan->needed_mcu - scan->next_mcu) /
                    (scan->end_mcu - scan->next_mcu));
}

/* So that `plain` stays in the processor's cache, and a large image needs no pages for it. */
static void drop_what_is_read(gr_scan *scan)
{
    const size_t read = scan->cursor.position / 8, unread = scan->plain_size - read;
    if (scan->is_counted || scan->plain_is_whole || read < 4 * unread)
        return;
    memmove(scan->plain.data, scan->plain.data + read, unread);
    scan->plain_size = unread;
    scan->cursor.position %= 8;
    scan->lanes_reach = 0;
}

/* Unstuffs what comes next. Returns how many bytes that is, without the slack after them. */
static size_t read_ahead(gr_scan *scan)
{
    drop_what_is_read(scan);
    const size_t at = scan->cursor.position / 8, needed = needed_bytes(scan);
    const size_t span = needed / (needed / GR_LANES_SPAN + 1); /* so that no short one is left */
    unstuff(scan, at + span + SLACK + 1);
    return LEAST(span, scan->plain_size - at);
}

/* Reads at least one MCU, and `count` at most. */
static size_t read_some(gr_scan *scan, size_t count, JBLOCK *blocks)
{
    gr_cursor *cursor = &scan->cursor;
    const uint8_t *plain = scan->plain.data;
    const size_t span = cursor->position < scan->lanes_reach ? 0 : read_ahead(scan);
    if (scan->has_lanes && span >= GR_LANES_LEAST_SPAN)
        scan->lanes_reach = gr_lanes_run(scan->lanes, plain, cursor->position, 8 * span);
    if (cursor->position < scan->lanes_reach) {
        const size_t done = gr_lanes_read(scan->lanes, cursor, count, blocks);
        if (done)
            return done;
        count = 1; /* a lane may have the next */
        unstuff(scan, cursor->position / 8 + GR_MCU_SLACK + 1);
    }
    const size_t limit = 8 * (scan->plain_size - (scan->plain_is_whole ? 0 : GR_MCU_SLACK));
    const size_t done = gr_kernels->jpeg->read_mcus(&scan->layout, plain, limit, cursor, count,
                                                    blocks);
    if (!done)
        scan->escape(scan->info, "its scan holds an unknown Huffman code");
    return done;
}

void gr_scan_read(gr_scan *scan, size_t count, JBLOCK *blocks)
{
    while (count) {
        if (!scan->until_restart)
            restart(scan);
        const size_t done = read_some(scan, LEAST(count, scan->until_restart), blocks);
        if (scan->cursor.position > 8 * scan->plain_size)
            scan->escape(scan->info, NULL);
        count -= done;
        scan->until_restart -= done;
        scan->next_mcu += done;
        if (blocks)
            blocks += done * (size_t)scan->layout.count;
        if (scan->next_mcu == scan->mcu_count)
            refuse_leftover(scan, stray_bytes(scan));
    }
}

void gr_scan_skip_to(gr_scan *scan, size_t mcu)
{
    gr_scan_read(scan, mcu - scan->next_mcu, NULL);
}

gr_seek_point gr_scan_tell(gr_scan *scan)
{
    const size_t byte = scan->cursor.position / 8;
    uint32_t stuffed = 0;
    scan->is_counted = true;
    for (size_t i = scan->counted; i < byte; i++)
        stuffed += scan->plain.data[i] == 0xFF;
    scan->counted_offset += byte - scan->counted + stuffed;
    scan->counted = byte;
    gr_seek_point point = {.bit = (uint32_t)(8 * scan->counted_offset + scan->cursor.position % 8)};
    for (int c = 0; c < MAX_COMPS_IN_SCAN; c++)
        point.last_dc[c] = (uint16_t)scan->cursor.last_dc[c];
    return point;
}

void gr_scan_seek(gr_scan *scan, const gr_seek_point *point, size_t end, size_t mcu,
                  size_t needed_mcu, size_t end_mcu)
{
    gr_cursor cursor = {.position = point->bit % 8};
    for (int c = 0; c < MAX_COMPS_IN_SCAN; c++)
        cursor.last_dc[c] = point->last_dc[c];
    start_interval(scan, scan->start + point->bit / 8, cursor);
    scan->end = scan->start + end;
    scan->next_mcu = mcu;
    scan->needed_mcu = needed_mcu;
    scan->end_mcu = end_mcu;
    /* A point at the start of a restart interval lies before its marker. */
    const size_t interval = scan->info->restart_interval;
    scan->restarts = interval && mcu ? (mcu - 1) / interval : 0;
    if (interval)
        scan->until_restart = (scan->restarts + 1) * interval - mcu;
}

bool gr_scan_padding_is_rare(const gr_scan *scan)
{
    const size_t padded = scan->padded_restarts, all = scan->restarts;
    /* One of one proves no habit while there are more to come. */
    if (padded == 1)
        return all > 1 || scan->next_mcu < scan->mcu_count;
    return padded > 0 && padded < all / 4;
}

void gr_scan_init(gr_scan *scan)
{
    for (int i = 0; i < NUM_HUFF_TBLS; i++)
        scan->dc_tables[i].built = scan->ac_tables[i].built = false;
    scan->plain = (gr_scratch){0};
    scan->lanes = NULL;
}

void gr_scan_release(gr_scan *scan)
{
    free(scan->plain.data);
    free(scan->lanes);
}

bool gr_scan_is_baseline(j_decompress_ptr info)
{
    /* Lossless JPEG, which has no blocks, never has 63 in Se. */
    return !info->arith_code && !jpeg_has_multiple_scans(info) && info->data_precision == 8 &&
           info->Ss == 0 && info->Se == DCTSIZE2 - 1;
}

/* The component of each block of an MCU. libjpeg finds the same, once it is started. */
static int list_blocks(j_decompress_ptr info, int components[D_MAX_BLOCKS_IN_MCU])
{
    int count = 0;
    for (int c = 0; c < info->comps_in_scan; c++) {
        const jpeg_component_info *component = info->cur_comp_info[c];
        const int area = component->h_samp_factor * component->v_samp_factor;
        for (int b = 0; b < (info->comps_in_scan == 1 ? 1 : area); b++)
            components[count++] = c;
    }
    return count;
}

static bool has_valid_table(JHUFF_TBL *const sources[NUM_HUFF_TBLS], int number, bool is_dc)
{
    return number >= 0 && number < NUM_HUFF_TBLS && sources[number] &&
           gr_is_valid_table(sources[number], is_dc);
}

bool gr_scan_has_its_tables(j_decompress_ptr info)
{
    bool has_all = true;
    for (int c = 0; c < info->comps_in_scan; c++) {
        const jpeg_component_info *component = info->cur_comp_info[c];
        const int steps = component->quant_tbl_no;
        has_all &= steps >= 0 && steps < NUM_QUANT_TBLS && info->quant_tbl_ptrs[steps];
        has_all &= has_valid_table(info->dc_huff_tbl_ptrs, component->dc_tbl_no, true);
        has_all &= has_valid_table(info->ac_huff_tbl_ptrs, component->ac_tbl_no, false);
    }
    return has_all;
}

bool gr_scan_begin(gr_scan *scan, j_decompress_ptr info, size_t mcu_count, size_t needed_mcu,
                   gr_scan_escape *escape)
{
    if (!gr_reserve(&scan->plain, info->src->bytes_in_buffer + SLACK))
        return false;
    gr_mcu_layout *layout = &scan->layout;
    layout->count = list_blocks(info, layout->component);
    for (int b = 0; b < layout->count; b++) {
        const jpeg_component_info *component = info->cur_comp_info[layout->component[b]];
        const int dc = component->dc_tbl_no, ac = component->ac_tbl_no;
        gr_build_table(scan->dc_tables + dc, info->dc_huff_tbl_ptrs[dc], true);
        gr_build_table(scan->ac_tables + ac, info->ac_huff_tbl_ptrs[ac], false);
        layout->dc[b] = scan->dc_tables + dc;
        layout->ac[b] = scan->ac_tables + ac;
        layout->needs_ac[b] = component->component_needed && GR_DECODED_EDGE(component) > 1;
    }
    memcpy(layout->places, natural_order, sizeof natural_order);
    scan->has_lanes = gr_kernels->jpeg->has_vectors && gr_lanes_begin(&scan->lanes, layout);
    scan->is_counted = false;
    scan->info = info;
    scan->escape = escape;
    scan->start = info->src->next_input_byte;
    scan->end = scan->start + info->src->bytes_in_buffer;
    scan->next_mcu = scan->restarts = scan->padded_restarts = 0;
    scan->mcu_count = scan->end_mcu = mcu_count;
    scan->needed_mcu = needed_mcu;
    start_interval(scan, scan->start, (gr_cursor){0});
    return true;
}
