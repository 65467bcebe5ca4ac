/* What the decoder of one image format provides. codecs.c has the table of them. */
#ifndef GR_CODEC_H
#define GR_CODEC_H

#include "../encoded.h"
#include "../io/storage.h"
#include "../pixels.h"

typedef struct {
    gr_scratch deflated, inflater, filtered, strip;
} gr_png_memory;

/* What a thread's decoders keep from one image to the next. It starts as zeros. */
typedef struct {
    gr_scratch pixels;
    struct gr_window_reader *reader; /* the JPEG decoder's */
    gr_png_memory png;
    bool only_warned; /* after a failure: whether a lenient decode would have gone on */
} gr_decoder_memory;

typedef struct {
    int64_t width, height, kind; /* the last is a gr_image_kind */
} gr_probed;

/* Reads the header of the image that lies from `start` to `end` of a file. False unless it is a
 * plain one, which the codec will decode, and which the rule `exif` does not turn. */
typedef bool gr_prober(gr_reader *reader, int64_t start, int64_t end, int exif, gr_probed *found);

/* Decodes the box that `pixels` asks for, at its reduction and in its format, and says there where
 * in `memory` the rows lie. False, with a `message`, for a damaged image. */
typedef bool gr_box_decoder(const gr_encoded *image, gr_pixels *pixels, gr_decoder_memory *memory,
                            char *message);

typedef struct {
    const char *signature; /* the bytes that each of its files starts with */
    size_t signature_size;
    gr_prober *probe;
    gr_box_decoder *decode_box;
    int most_reduction; /* that `decode_box` can be asked for */
} gr_codec;

#endif
