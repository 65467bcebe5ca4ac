/* From Python's objects to C's structures. No argument is trusted. */
#include "bindings.h"

struct gr_held_buffer {
    Py_buffer buffer;
    struct gr_held_buffer *next;
};

bool gr_misfit(void)
{
    PyErr_SetString(PyExc_ValueError, "the buffers do not fit each other");
    return false;
}

static Py_buffer *hold_buffer(gr_held *held, PyObject *object, int flags)
{
    struct gr_held_buffer *one = malloc(sizeof *one);
    if (!one)
        return PyErr_NoMemory(), NULL;
    if (PyObject_GetBuffer(object, &one->buffer, flags) < 0) {
        free(one);
        return NULL;
    }
    one->next = held->first;
    held->first = one;
    return &one->buffer;
}

void *gr_hold(gr_held *held, PyObject *object, bool writable, size_t item_size, Py_ssize_t *count)
{
    Py_buffer *buffer = hold_buffer(held, object, writable ? PyBUF_WRITABLE : PyBUF_SIMPLE);
    if (!buffer)
        return NULL;
    const Py_ssize_t found = buffer->len / (Py_ssize_t)item_size;
    if (buffer->len % (Py_ssize_t)item_size || (*count >= 0 && *count != found))
        return gr_misfit(), NULL;
    *count = found;
    return buffer->buf ? buffer->buf : buffer; /* an empty buffer may have no address */
}

bool gr_hold_array(gr_held *held, PyObject *object, gr_array *array)
{
    const Py_buffer *buffer = hold_buffer(held, object, PyBUF_WRITABLE | PyBUF_ND);
    if (!buffer)
        return false;
    if (buffer->ndim != 4)
        return gr_misfit();
    const Py_ssize_t *shape = buffer->shape;
    *array = (gr_array){buffer->buf, shape[0], {shape[1], shape[2], shape[3]},
        (size_t)buffer->itemsize};
    return true;
}

void *gr_hold_new(gr_held *held, size_t count, size_t item_size)
{
    Py_ssize_t room = (Py_ssize_t)count + 1;
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, room * (Py_ssize_t)item_size);
    void *memory = bytes ? gr_hold(held, bytes, true, item_size, &room) : NULL;
    Py_XDECREF(bytes); /* which `held` keeps */
    return memory ? memset(memory, 0, count * item_size) : NULL;
}

void gr_let_go(gr_held *held)
{
    for (struct gr_held_buffer *one; (one = held->first); free(one)) {
        held->first = one->next;
        PyBuffer_Release(&one->buffer);
    }
}

static bool parse_held_ranges(gr_held *held, PyObject *ranges, gr_files *files)
{
    PyObject *places, *buffers;
    if (!PyArg_Parse(ranges, "(OO!)", &places, &PyTuple_Type, &buffers))
        return false;
    Py_ssize_t count = PyTuple_Size(buffers);
    const int64_t *place = gr_hold(held, places, false, 2 * sizeof *place, &count);
    gr_range *table = place ? gr_hold_new(held, (size_t)count, sizeof *table) : NULL;
    for (Py_ssize_t i = 0; table && i < count; i++) {
        Py_ssize_t size = -1;
        const uint8_t *data = gr_hold(held, PyTuple_GetItem(buffers, i), false, 1, &size);
        if (!data)
            return false;
        table[i] = (gr_range){place[2 * i], place[2 * i + 1], size, data};
    }
    files->held = table;
    files->held_count = (size_t)count;
    return table != NULL;
}

bool gr_parse_files(gr_held *held, PyObject *lent, gr_files *files)
{
    PyObject *table, *paths, *owner, *ranges, *tally;
    Py_ssize_t count = -1, size = -1, two = 2;
    *files = (gr_files){0};
    if (!PyArg_Parse(lent, "(OOOOO)", &table, &paths, &owner, &ranges, &tally) ||
        !(files->table = gr_hold(held, table, false, sizeof(gr_file), &count)) ||
        !(files->paths = gr_hold(held, paths, false, 1, &size)) ||
        (ranges != Py_None && !parse_held_ranges(held, ranges, files)) ||
        (tally != Py_None && !(files->tally = gr_hold(held, tally, true, sizeof(int64_t), &two))))
        return false;
    files->count = (size_t)count;
    files->paths_size = (size_t)size;
    return (size > 0 && !files->paths[size - 1]) || gr_misfit();
}

static bool parse_output(gr_held *held, PyObject *table, PyObject *formulas, gr_output *output)
{
    Py_ssize_t item = -1, channels = output->channels;
    output->item_size = 1;
    if (channels != 1 && channels != 3)
        return gr_misfit();
    if (table == Py_None)
        return true;
    const gr_formula *guesses = gr_hold(held, formulas, false, sizeof *guesses, &channels);
    if (!guesses || !(output->table = gr_hold(held, table, false, 256 * (size_t)channels, &item)))
        return false;
    output->item_size = (size_t)item;
    gr_drop_idle_table(output);
    gr_adopt_formulas(output, guesses);
    return item == 1 || item == 2 || item == 4 || item == 8 || gr_misfit();
}

static bool parse_erasure(gr_held *held, PyObject *arguments, Py_ssize_t count,
                          const gr_output *output, gr_erasure *erasure)
{
    PyObject *boxes, *table;
    Py_ssize_t each = -1, choices = -1;
    int per_pixel;
    if (arguments == Py_None)
        return true;
    const size_t pixel_size = (size_t)output->channels * output->item_size;
    if (!PyArg_Parse(arguments, "(OOp)", &boxes, &table, &per_pixel) ||
        !(erasure->boxes =
              gr_hold(held, boxes, false, (size_t)count * sizeof(gr_erased_box), &each)) ||
        !(erasure->table = gr_hold(held, table, false, pixel_size, &choices)))
        return false;
    erasure->count = (size_t)each;
    erasure->choices = (size_t)choices;
    erasure->per_pixel = per_pixel;
    return choices > 0 || gr_misfit();
}

static bool parse_floats(gr_held *held, PyObject *arguments, size_t count, const gr_output *output,
                         gr_float_passes *floats)
{
    PyObject *passes, *operations, *table, *formulas, *rescalings;
    Py_ssize_t pass_count = -1, operation_count = -1, rescaling_count = -1;
    int warps_in_32nds;
    if (arguments == Py_None)
        return true;
    const size_t each_size = (size_t)output->channels * sizeof(gr_rescaling);
    floats->source = (gr_output){.channels = output->channels, .planar = true};
    if (!PyArg_Parse(arguments, "(OOOOOp)", &passes, &operations, &table, &formulas, &rescalings,
                     &warps_in_32nds) ||
        !(floats->passes = gr_hold(held, passes, false, count * sizeof(gr_plan), &pass_count)) ||
        !(floats->operations =
              gr_hold(held, operations, false, count * sizeof(gr_operation), &operation_count)) ||
        !(floats->rescalings = gr_hold(held, rescalings, false, each_size, &rescaling_count)) ||
        !parse_output(held, table, formulas, &floats->source))
        return false;
    floats->pass_count = (size_t)pass_count;
    floats->operation_count = (size_t)operation_count;
    floats->rescaling_count = (size_t)rescaling_count;
    floats->warps_in_32nds = warps_in_32nds;
    return (floats->source.item_size == sizeof(float) && gr_may_hold_floats(output)) || gr_misfit();
}

bool gr_parse_plan(gr_held *held, PyObject *packed, gr_packed_plan *plan)
{
    PyObject *passes, *operations, *erasure, *table, *formulas, *floats;
    Py_ssize_t count, pass_count = -1, operation_count = -1;
    int planar, can_blend, rounds_products;
    gr_view *first = &plan->first;
    *plan = (gr_packed_plan){0};
    if (!PyArg_Parse(packed, "(nOOO(ipOO)ppO)", &count, &passes, &operations, &erasure,
                     &first->output.channels, &planar, &table, &formulas, &can_blend,
                     &rounds_products, &floats))
        return false;
    if (count < 1 || count > INT32_MAX)
        return gr_misfit();
    plan->count = (size_t)count;
    first->passes = gr_hold(held, passes, false, plan->count * sizeof(gr_plan), &pass_count);
    if (!first->passes)
        return false;
    first->operations =
        gr_hold(held, operations, false, plan->count * sizeof(gr_operation), &operation_count);
    if (!first->operations || !parse_output(held, table, formulas, &first->output))
        return false;
    first->pass_count = (size_t)pass_count;
    first->operation_count = (size_t)operation_count;
    first->output.planar = planar;
    first->output.can_blend = can_blend && gr_may_hold_floats(&first->output);
    first->output.rounds_products = rounds_products;
    return parse_floats(held, floats, plan->count, &first->output, &first->floats) &&
           parse_erasure(held, erasure, count, &first->output, &first->erasure);
}

PyObject *gr_false_slots(const bool *flags, Py_ssize_t count)
{
    PyObject *slots = PyList_New(0);
    for (Py_ssize_t i = 0; slots && i < count; i++)
        if (!flags[i]) {
            PyObject *slot = PyLong_FromSsize_t(i);
            if (!slot || PyList_Append(slots, slot) < 0)
                Py_CLEAR(slots);
            Py_XDECREF(slot);
        }
    return slots;
}
