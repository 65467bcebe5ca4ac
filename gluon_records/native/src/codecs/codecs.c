#include "codecs.h"

#include <string.h>

#include "jpeg/decode.h"
#include "jpeg/probe.h"
#include "png/chunks.h"
#include "png/decode.h"
#include "png/probe.h"

#define LONGEST_SIGNATURE 16
#define SIGNATURE(bytes) bytes, sizeof bytes - 1

static const gr_codec codecs[] = {
    {SIGNATURE("\xFF\xD8"), gr_jpeg_probe, gr_jpeg_decode, .most_reduction = 8},
    {SIGNATURE(GR_PNG_SIGNATURE), gr_png_probe, gr_png_decode, .most_reduction = 1},
};

/* NULL if no codec knows the image that starts so. */
static const gr_codec *codec_of(const uint8_t *head, size_t size)
{
    for (const gr_codec *codec = codecs; codec < codecs + sizeof codecs / sizeof *codecs; codec++)
        if (size >= codec->signature_size && !memcmp(head, codec->signature, codec->signature_size))
            return codec;
    return NULL;
}

int gr_most_reduction(const gr_encoded *image)
{
    const gr_codec *codec = codec_of(image->data, image->size);
    return codec ? codec->most_reduction : 1;
}

bool gr_probe(gr_reader *reader, int64_t start, int64_t end, int exif, gr_probed *found)
{
    const int64_t size = end - start < LONGEST_SIGNATURE ? end - start : LONGEST_SIGNATURE;
    const uint8_t *head = gr_peek(reader, start, size);
    const gr_codec *codec = head ? codec_of(head, (size_t)size) : NULL;
    return codec && codec->probe(reader, start, end, exif, found);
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
    const gr_png_memory *png = &memory->png;
    const size_t for_pngs =
        png->deflated.size + png->inflater.size + png->filtered.size + png->strip.size;
    return memory->pixels.size + for_pngs + (memory->reader ? memory->reader->scan.plain.size : 0);
}

void gr_release_decoder_memory(gr_decoder_memory *memory)
{
    gr_free_window_reader(memory->reader);
    free(memory->pixels.data);
    free(memory->png.deflated.data);
    free(memory->png.inflater.data);
    free(memory->png.filtered.data);
    free(memory->png.strip.data);
}
