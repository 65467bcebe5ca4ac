/* Probing and rendering runs of images, without the GIL. */
#include "bindings.h"

#include "kernels.h"

/* A batch of this size is gone from the cache before it is used. */
#define LARGE_BATCH (4 << 20)

static bool spans_fit(const Py_buffer *spans, Py_ssize_t count, const Py_buffer *block)
{
    const gr_span *s = spans->buf;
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
    const Py_ssize_t count = spans.len / (Py_ssize_t)sizeof(gr_span);
    bool sound = spans_fit(&spans, count, &block) && found.len == count * 3 * 8 &&
                 messages.len == count * GR_MESSAGE_SIZE;
    if (sound) {
        Py_BEGIN_ALLOW_THREADS
        for (Py_ssize_t i = 0; i < count; i++) {
            const gr_span s = ((const gr_span *)spans.buf)[i];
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

bool gr_parse_run(PyObject *arguments, Py_ssize_t count, const gr_span *spans, gr_run *run,
                  gr_run_buffers *b)
{
    int channels, planar;
    if (!PyArg_ParseTuple(arguments, "y*y*ipz*z*w*", &b->plans, &b->tones, &channels, &planar,
                          &b->table, &b->formulas, &b->out))
        return false;
    const size_t item = b->table.buf && channels > 0 ? (size_t)b->table.len / 256 / channels : 1;
    *run = (gr_run){
        .plans = b->plans.buf,
        .tones = b->tones.buf,
        .output = {channels, planar, b->table.buf, item, NULL, b->out.len >= LARGE_BATCH},
        .out = b->out.buf,
        .count = (size_t)count,
        .tone_count = count ? (size_t)(b->tones.len / count) / sizeof(gr_tone) : 0,
        .image_size = count ? (size_t)(b->out.len / count) : 0,
    };
    bool sound = output_is_sound(&run->output, &b->table) &&
                 b->plans.len == count * (Py_ssize_t)sizeof(gr_plan);
    for (Py_ssize_t i = 0; sound && i < count; i++)
        sound = (spans && spans[i].start == spans[i].end) ||
                gr_plan_fits(run->plans + i, &run->output, run->image_size);
    if (!sound) {
        gr_release_run(b);
        gr_finish(false, (Py_buffer *[]){NULL});
    } else if (b->formulas.len == channels * (Py_ssize_t)sizeof(gr_formula))
        gr_adopt_formulas(&run->output, b->formulas.buf);
    return sound;
}

void gr_release_run(gr_run_buffers *b)
{
    Py_buffer *all[] = {&b->plans, &b->tones, &b->table, &b->formulas, &b->out};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        PyBuffer_Release(all[i]);
}

GR_BINDING(render)
{
    PyObject *arguments;
    Py_buffer block, spans, messages, cursor;
    Py_buffer *all[] = {&block, &spans, &messages, &cursor, NULL};
    gr_run run;
    gr_run_buffers buffers;
    if (!PyArg_ParseTuple(args, "y*y*O!w*w*", &block, &spans, &PyTuple_Type, &arguments, &messages,
                          &cursor))
        return NULL;
    const Py_ssize_t count = spans.len / (Py_ssize_t)sizeof(gr_span);
    const gr_span *s = spans.buf;
    uint64_t i;
    if (!spans_fit(&spans, count, &block) || cursor.len != sizeof i ||
        messages.len != count * GR_MESSAGE_SIZE ||
        !gr_parse_run(arguments, count, s, &run, &buffers))
        return gr_finish(false, all);
    Py_BEGIN_ALLOW_THREADS
    gr_workspace workspace = {.rows = {NULL, 0}};
    while ((i = __atomic_fetch_add((uint64_t *)cursor.buf, 1, __ATOMIC_RELAXED)) < run.count)
        if (s[i].start != s[i].end)
            gr_render_one(&run, i, (const uint8_t *)block.buf + s[i].start,
                          (size_t)(s[i].end - s[i].start), &workspace,
                          (char *)messages.buf + i * GR_MESSAGE_SIZE);
    gr_release_workspace(&workspace);
    Py_END_ALLOW_THREADS
    gr_release_run(&buffers);
    return gr_finish(true, all);
}

GR_BINDING(use_vectors)
{
    int wanted;
    if (!PyArg_ParseTuple(args, "p", &wanted))
        return NULL;
    return PyBool_FromLong(gr_use_vectors(wanted));
}
