#include "codecs.h"

#include <string.h>

#include "jpeg/decode.h"
#include "jpeg/probe.h"

#define LONGEST_SIGNATURE 16
#define SIGNATURE(bytes) bytes, sizeof bytes - 1

static const gr_codec codecs[] = {
    {SIGNATURE("\xFF\xD8"), gr_jpeg_probe, gr_jpeg_decode},
};

/* NULL if no codec knows the image that starts so. */
static const gr_codec *codec_of(const uint8_t *head, size_t size)
{
    for (const gr_codec *codec = codecs; codec < codecs + sizeof codecs / sizeof *codecs; codec++)
        if (size >= codec->signature_size && !memcmp(head, codec->signature, codec->signature_size))
            return codec;
    return NULL;
}

bool gr_probe(gr_reader *reader, int64_t start, int64_t end, int exif, int64_t *width,
              int64_t *height)
{
    const int64_t size = end - start < LONGEST_SIGNATURE ? end - start : LONGEST_SIGNATURE;
    const uint8_t *head = gr_peek(reader, start, size);
    const gr_codec *codec = head ? codec_of(head, (size_t)size) : NULL;
    return codec && codec->probe(reader, start, end, exif, width, height);
}

bool gr_decode_box(const gr_encoded *image, gr_pixels *pixels, gr_decoder_memory *memory,
                   char *message)
{
    const gr_codec *codec = codec_of(image->data, image->size);
    if (!codec)
        return gr_fail(message, "it starts as no format that is known");
    return codec->decode_box(image, pixels, memory, message);
}

size_t gr_decoder_memory_size(const gr_decoder_memory *memory)
{
    return memory->pixels.size + (memory->reader ? memory->reader->scan.plain.size : 0);
}

void gr_release_decoder_memory(gr_decoder_memory *memory)
{
    gr_free_window_reader(memory->reader);
    free(memory->pixels.data);
}
