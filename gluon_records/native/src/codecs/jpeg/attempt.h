/* One attempt to decode a JPEG, and the judgement of what libjpeg reports or leaves on the way. */
#ifndef GR_JPEG_ATTEMPT_H
#define GR_JPEG_ATTEMPT_H

#include <setjmp.h>

#include "../../encoded.h"
#include "seek_points.h"

#define CUT_SHORT "the data ends before the image is complete"

/* The ways to decode an image, in the order in which they are tried. */
typedef enum {
    QUICK,       /* our Huffman decoder and reconstruct.c, down to the box's last row */
    OVERFLOWING, /* our Huffman decoder alone, for coefficients that overflow the inverse DCT */
    UNPADDED,    /* libjpeg's decoder, where restart intervals are padded, but not by habit */
    BY_LIBJPEG,  /* libjpeg's decoder, where ours gave up or cannot be used */
    GIVE_UP,
} attempt;

/* One for each attempt: a reused decoder would lend its tables to a file that lacks them. */
typedef struct {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    char *message;
    bool lenient, only_warned, in_scan, ran_out;
    size_t silent_restarts; /* since libjpeg last told of stray bytes */
    attempt now, next;
} decoder;

_Noreturn void gr_retry(decoder *d, attempt next);
_Noreturn void gr_give_up(decoder *d, const char *reason);
/* For damage of which libjpeg would still make an image. */
_Noreturn void gr_refuse(decoder *d, const char *reason);
/* As gr_scan_escape. */
_Noreturn void gr_on_irregular_scan(j_decompress_ptr info, const char *damage);

/* Creates `info`, which has to be destroyed whether or not this returns. */
void gr_read_header(decoder *d, const gr_encoded *jpeg);

/* Starts at the scan, because a thumbnail in the header has an end marker of its own. */
bool gr_has_end_marker(const struct jpeg_source_mgr *source);
/* For libjpeg's Huffman decoder after its last row, as it does not look beyond that. */
bool gr_leaves_damage(const struct jpeg_decompress_struct *info);
bool gr_has_every_coefficient(const struct jpeg_decompress_struct *info);

#endif
