#include "attempt.h"

#include <string.h>

#include <jerror.h>

/* Real files have about ten scans. Thousands of empty ones would take minutes. */
#define MAX_SCANS 500
/* What libjpeg's Huffman decoder may have read ahead at a restart marker. */
#define READ_AHEAD 8

_Noreturn void gr_retry(decoder *d, attempt next)
{
    d->next = next;
    longjmp(d->escape, 1);
}

_Noreturn void gr_give_up(decoder *d, const char *reason)
{
    gr_fail(d->message, reason);
    gr_retry(d, GIVE_UP);
}

_Noreturn void gr_refuse(decoder *d, const char *reason)
{
    d->only_warned = d->in_scan;
    gr_give_up(d, reason);
}

static _Noreturn void on_error(j_common_ptr info)
{
    decoder *d = (decoder *)info;
    /* libjpeg asks for a backing store when it needs more than the JPEGMEM variable allows. */
    if (info->err->msg_code == JERR_OUT_OF_MEMORY || info->err->msg_code == JERR_NO_BACKING_STORE)
        gr_give_up(d, GR_NO_MEMORY);
    char reason[JMSG_LENGTH_MAX];
    info->err->format_message(info, reason);
    gr_give_up(d, d->ran_out ? CUT_SHORT : reason);
}

/* libjpeg has passed over `count` bytes to find `marker`. */
static bool stray_bytes_are_damage(decoder *d, size_t count, int marker)
{
    const bool restart = marker >= JPEG_RST0 && marker <= JPEG_RST0 + 7;
    /* Only webcams pad restart intervals, and they write plain sequential scans. */
    if (restart && (d->now == UNPADDED || d->info.progressive_mode || d->info.arith_code))
        return true;
    /* The count includes short padding before earlier markers, which gave no warning. */
    const size_t earlier = READ_AHEAD * d->silent_restarts;
    d->silent_restarts = 0;
    return d->in_scan && !d->ran_out && count > earlier &&
           gr_leftover_is_damage(d->info.src->next_input_byte - 2, count - earlier);
}

/* libjpeg only warns where it invents pixels, so a warning is an error unless known harmless. */
static void on_message(j_common_ptr info, int level)
{
    decoder *d = (decoder *)info;
    d->silent_restarts += info->err->msg_code == JTRC_RST && !d->info.progressive_mode;
    if (level >= 0 || d->lenient)
        return;
    switch (info->err->msg_code) {
    case JWRN_EXTRANEOUS_DATA:
        if (stray_bytes_are_damage(d, (size_t)info->err->msg_parm.i[0], info->err->msg_parm.i[1]))
            gr_refuse(d, GR_LEFTOVER);
        return;
    case JWRN_ADOBE_XFORM:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL:
        return;
    case JWRN_JPEG_EOF:
        /* The Huffman decoder reads ahead, and warns again if it needs what is missing. */
        d->ran_out = true;
        if (d->in_scan && !d->info.arith_code)
            return;
    }
    d->only_warned = d->in_scan;
    on_error(info);
}

_Noreturn void gr_on_irregular_scan(j_decompress_ptr info, const char *damage)
{
    decoder *d = (decoder *)info;
    if (damage)
        gr_refuse(d, damage);
    gr_retry(d, BY_LIBJPEG);
}

static void on_progress(j_common_ptr info)
{
    decoder *d = (decoder *)info;
    if (d->info.input_scan_number > MAX_SCANS)
        gr_give_up(d, "it has more than 500 scans");
}

void gr_read_header(decoder *d, const gr_encoded *jpeg)
{
    d->info.err = jpeg_std_error(&d->errors);
    d->errors.error_exit = on_error;
    d->errors.emit_message = on_message;
    jpeg_create_decompress(&d->info);
    d->progress.progress_monitor = on_progress;
    d->info.progress = &d->progress;
    jpeg_mem_src(&d->info, jpeg->data, (unsigned long)jpeg->size);
    jpeg_read_header(&d->info, TRUE);
    if (d->info.image_width != jpeg->width || d->info.image_height != jpeg->height)
        gr_give_up(d, "its header gives two sizes");
    d->in_scan = true;
}

bool gr_has_end_marker(const struct jpeg_source_mgr *source)
{
    const uint8_t *at = source->next_input_byte, *end = at + source->bytes_in_buffer;
    if (end - at >= 2 && end[-2] == 0xFF && end[-1] == JPEG_EOI)
        return true;
    while (end - at >= 2 && (at = memchr(at, 0xFF, (size_t)(end - at - 1))))
        if (*++at == JPEG_EOI)
            return true;
    return false;
}

bool gr_leaves_damage(const struct jpeg_decompress_struct *info)
{
    const uint8_t *start = info->src->next_input_byte, *at = start;
    const uint8_t *end = start + info->src->bytes_in_buffer;
    while (!info->unread_marker && end - at >= 2 && (at[0] != 0xFF || at[1] == 0))
        at++;
    return gr_leftover_is_damage(at, (size_t)(at - start));
}

bool gr_has_every_coefficient(const struct jpeg_decompress_struct *info)
{
    if (!info->coef_bits)
        return false;
    for (int c = 0; c < info->num_components; c++)
        for (int k = 0; k < DCTSIZE2; k++)
            if (info->coef_bits[c][k] != 0)
                return false;
    return true;
}
