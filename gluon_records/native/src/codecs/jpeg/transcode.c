#include "transcode.h"

#include "attempt.h"

#include <jerror.h>

#define FIRST_CAPACITY 65536

/* `result->size` is the buffer's capacity until the last byte is written. */
typedef struct {
    struct jpeg_compress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    gr_transcoded *result;
    decoder *source;
} encoder;

static _Noreturn void on_error(j_common_ptr info)
{
    decoder *source = ((encoder *)info)->source;
    if (info->err->msg_code == JERR_OUT_OF_MEMORY)
        gr_give_up(source, GR_NO_MEMORY);
    char reason[JMSG_LENGTH_MAX];
    info->err->format_message(info, reason);
    gr_give_up(source, reason);
}

/* jpeg_mem_dest would do, but after an error it does not say which buffer is left to free. */
static boolean grow(j_compress_ptr info)
{
    encoder *e = (encoder *)info;
    const size_t used = e->result->size, capacity = used ? 2 * used : FIRST_CAPACITY;
    uint8_t *data = capacity > used ? realloc(e->result->data, capacity) : NULL;
    if (!data)
        gr_give_up(e->source, GR_NO_MEMORY);
    *e->result = (gr_transcoded){data, capacity};
    e->destination.next_output_byte = data + used;
    e->destination.free_in_buffer = capacity - used;
    return TRUE;
}

static void begin_output(j_compress_ptr info)
{
    grow(info);
}

static void end_output(j_compress_ptr info)
{
    encoder *e = (encoder *)info;
    e->result->size -= e->destination.free_in_buffer;
}

static void write_scan(encoder *e, jvirt_barray_ptr *coefficients)
{
    e->info.err = jpeg_std_error(&e->errors);
    e->errors.error_exit = on_error;
    jpeg_create_compress(&e->info);
    e->destination.init_destination = begin_output;
    e->destination.empty_output_buffer = grow;
    e->destination.term_destination = end_output;
    e->info.dest = &e->destination;
    jpeg_copy_critical_parameters(&e->source->info, &e->info);
    e->info.write_JFIF_header = e->info.write_Adobe_marker = FALSE;
    /* Besides saving bytes, the pass that counts symbols refuses coefficients out of range. */
    e->info.optimize_coding = TRUE;
    /* mozjpeg, which can stand in for the library, makes progressive files by default. */
    e->info.scan_info = NULL;
    jpeg_write_coefficients(&e->info, coefficients);
    jpeg_finish_compress(&e->info);
}

static bool try_transcode(decoder *d, encoder *e, const gr_encoded *jpeg)
{
    if (setjmp(d->escape))
        return false;
    gr_read_header(d, jpeg);
    if (!d->info.progressive_mode)
        gr_give_up(d, "it is not progressive");
    jvirt_barray_ptr *coefficients = jpeg_read_coefficients(&d->info);
    if (!coefficients)
        gr_give_up(d, CUT_SHORT);
    /* libjpeg would guess the missing ones from the neighbouring blocks, but not in our result. */
    if (!gr_has_every_coefficient(&d->info))
        gr_give_up(d, "its scans leave out some detail, which decoders make up for");
    write_scan(e, coefficients);
    return true;
}

bool gr_jpeg_transcode(const gr_encoded *jpeg, gr_transcoded *result, char *message)
{
    decoder d = {.message = message, .now = BY_LIBJPEG};
    encoder e = {.result = result, .source = &d};
    const bool done = try_transcode(&d, &e, jpeg);
    jpeg_destroy_compress(&e.info);
    jpeg_destroy_decompress(&d.info);
    return done;
}
