/* Probing and rendering runs of images, without the GIL. */
#include "bindings.h"

#include "kernels.h"
#include "render.h"

typedef struct {
    int64_t start, end;
} span;

static bool spans_fit(const Py_buffer *spans, Py_ssize_t count, const Py_buffer *block)
{
    const span *s = spans->buf;
    for (Py_ssize_t i = 0; i < count; i++)
        if (s[i].start < 0 || s[i].end < s[i].start || s[i].end > block->len)
            return false;
    return true;
}

GR_BINDING(probe)
{
    Py_buffer block, spans, found, messages;
    if (!PyArg_ParseTuple(args, "y*y*w*w*", &block, &spans, &found, &messages))
        return NULL;
    const Py_ssize_t count = spans.len / (Py_ssize_t)sizeof(span);
    bool sound = spans_fit(&spans, count, &block) && found.len == count * 3 * 8 &&
                 messages.len == count * GR_MESSAGE_SIZE;
    if (sound) {
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t i = 0; i < count; i++) {
            const span s = ((const span *)spans.buf)[i];
            const uint8_t *data = (const uint8_t *)block.buf + s.start;
            if (s.end - s.start >= 2 && data[0] == 0xFF && data[1] == 0xD8)
                gr_jpeg_probe(data, (size_t)(s.end - s.start), (int64_t *)found.buf + 3 * i,
                              (char *)messages.buf + i * GR_MESSAGE_SIZE);
        }
        Py_END_ALLOW_THREADS
    }
    return gr_finish(sound, (Py_buffer *[]){&block, &spans, &found, &messages, NULL});
}

static bool output_is_sound(const gr_output *output, const Py_buffer *table)
{
    const size_t item = output->item_size;
    return (output->channels == 1 || output->channels == 3) &&
           (item == 1 || item == 2 || item == 4 || item == 8) &&
           (!output->table || (size_t)table->len == 256 * item * (size_t)output->channels);
}

GR_BINDING(render)
{
    Py_buffer block, spans, plans, tones, table, out, messages, cursor;
    int channels, planar;
    if (!PyArg_ParseTuple(args, "y*y*y*y*ipz*w*w*w*", &block, &spans, &plans, &tones, &channels,
                          &planar, &table, &out, &messages, &cursor))
        return NULL;
    const Py_ssize_t count = spans.len / (Py_ssize_t)sizeof(span);
    const gr_output output = {channels, planar, table.buf,
                              table.buf && channels > 0 ? (size_t)table.len / 256 / channels : 1};
    const span *s = spans.buf;
    const gr_plan *plan = plans.buf;
    const size_t image_size = count ? (size_t)(out.len / count) : 0;
    const size_t tone_count = count ? (size_t)(tones.len / count) / sizeof(gr_tone) : 0;

    bool sound = output_is_sound(&output, &table) && spans_fit(&spans, count, &block) &&
                 plans.len == count * (Py_ssize_t)sizeof(gr_plan) && cursor.len == 8 &&
                 messages.len == count * GR_MESSAGE_SIZE;
    for (Py_ssize_t i = 0; sound && i < count; i++)
        sound = s[i].start == s[i].end || gr_plan_fits(plan + i, &output, image_size);
    if (sound) {
        Py_BEGIN_ALLOW_THREADS
        gr_workspace workspace = {.rows = {NULL, 0}};
        uint64_t i;
        while ((i = __atomic_fetch_add((uint64_t *)cursor.buf, 1, __ATOMIC_RELAXED)) <
               (uint64_t)count)
            if (s[i].start != s[i].end)
                gr_render((const uint8_t *)block.buf + s[i].start, (size_t)(s[i].end - s[i].start),
                          plan + i, (const gr_tone *)tones.buf + i * tone_count, tone_count,
                          &output, (uint8_t *)out.buf + i * image_size, &workspace,
                          (char *)messages.buf + i * GR_MESSAGE_SIZE);
        gr_release(&workspace.decoder);
        free(workspace.rows.data);
        free(workspace.planes.data);
        Py_END_ALLOW_THREADS
    }
    return gr_finish(sound, (Py_buffer *[]){&block, &spans, &plans, &tones, &table, &out, &messages,
                                            &cursor, NULL});
}

GR_BINDING(use_vectors)
{
    int wanted;
    if (!PyArg_ParseTuple(args, "p", &wanted))
        return NULL;
    return PyBool_FromLong(gr_use_vectors(wanted));
}
