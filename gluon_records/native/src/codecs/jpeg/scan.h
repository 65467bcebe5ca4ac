/* Reading a baseline scan MCU by MCU: its stuffed bytes, its restart markers and its end. */
#ifndef GR_SCAN_H
#define GR_SCAN_H

#include "../../buffers.h"
#include "lanes.h"

#define GR_LEFTOVER "its scan has data left over, so part of it was misread"

/* Called where the scan is irregular. `damage` is NULL if libjpeg may yet make sense of it.
 * It must not return. */
typedef void gr_scan_escape(j_decompress_ptr info, const char *damage);

/* Where an MCU starts, and what a decoder has to know there. */
typedef struct {
    uint32_t bit; /* from the start of the scan, stuffed zeros included */
    uint16_t last_dc[MAX_COMPS_IN_SCAN];
} gr_seek_point;

/* It is kept from one image to the next. */
typedef struct {
    gr_table dc_tables[NUM_HUFF_TBLS], ac_tables[NUM_HUFF_TBLS];
    gr_mcu_layout layout;
    j_decompress_ptr info;
    gr_scan_escape *escape;

    const uint8_t *start, *end; /* of the coded bytes that may be read */
    const uint8_t *coded;       /* the first of them that has not been unstuffed */
    gr_scratch plain;           /* this restart interval, without its stuffed zeros */
    size_t plain_size;
    bool plain_is_whole;
    size_t counted, counted_offset; /* a byte of `plain`, and where it is in the scan */
    bool is_counted;                /* whether those are kept up, for gr_scan_tell */

    gr_cursor cursor; /* in `plain` */
    size_t next_mcu, mcu_count;
    size_t needed_mcu, end_mcu; /* where reading is likely to stop, and where `end` lies */
    size_t until_restart, restarts, padded_restarts;

    gr_lanes *lanes;
    bool has_lanes;
    size_t lanes_reach; /* the bit of `plain` from which on the last run of the lanes has nothing */
} gr_scan;

void gr_scan_init(gr_scan *scan);
void gr_scan_release(gr_scan *scan);

/* Whether the scan whose header libjpeg has just read is of a kind that can be read here. */
bool gr_scan_is_baseline(j_decompress_ptr info);

/* Whether the header has every table that the scan needs, and libjpeg would accept each. */
bool gr_scan_has_its_tables(j_decompress_ptr info);

/* For a source in memory. Call it after jpeg_start_decompress, which checks the header, or else only
 * if the scan has its tables and reconstruct.c can take it. False if there is no memory. */
bool gr_scan_begin(gr_scan *scan, j_decompress_ptr info, size_t mcu_count, size_t needed_mcu,
                   gr_scan_escape *escape);

/* Reads `count` MCUs into `blocks`, which hold zeros and are GR_LANES_MOST_BLOCKS at most. */
void gr_scan_read(gr_scan *scan, size_t count, JBLOCK *blocks);
void gr_scan_skip_to(gr_scan *scan, size_t mcu);

/* The first call has to come before anything is read. */
gr_seek_point gr_scan_tell(gr_scan *scan);
/* Goes to the point of MCU number `mcu`. Only the scan's bytes before `end` will be read, which
 * reach to `end_mcu`. Reading is expected to stop at `needed_mcu`. */
void gr_scan_seek(gr_scan *scan, const gr_seek_point *point, size_t end, size_t mcu,
                  size_t needed_mcu, size_t end_mcu);

/* Encoders leave a few stray bytes after a scan, or pad it. Damage leaves the rest of the image. */
bool gr_leftover_is_damage(const uint8_t *end, size_t size);

/* Whether stray bytes came before some restart markers of the scan so far, but before too few to be
 * the encoder's habit. Webcams pad most intervals, where damage ends one of them early. */
bool gr_scan_padding_is_rare(const gr_scan *scan);

#endif
