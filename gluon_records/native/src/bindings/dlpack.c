/* Lends an array's memory to a framework through DLPack.
 *
 * MXNet's engine threads call the deleter, and MXNet joins those threads inside fork(), where
 * the forking thread holds the GIL. So the deleter takes neither the GIL nor any lock: it puts
 * the loan on a list, and reclaim() lets go of the arrays later. */
#include "bindings.h"

#include "../platform/atomics.h"

#define DLPACK_CPU 1

typedef struct loan {
    /* DLPack's DLManagedTensor. */
    void *data;
    int32_t device_type, device_id, dimensions;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
    void *context;
    void (*deleter)(struct loan *);

    struct loan *next;
    Py_buffer array;
    int64_t extents[];
} loan;

static void *returned; /* the first of a list of loans */

static void give_back(loan *tensor)
{
    loan *l = tensor->context;
    void *first = NULL, *expected;
    do
        l->next = expected = first;
    while ((first = gr_atomic_compare_swap_pointer(&returned, expected, l)) != expected);
}

GR_BINDING(lend)
{
    PyObject *array;
    unsigned char type_code;
    if (!PyArg_ParseTuple(args, "Ob", &array, &type_code))
        return NULL;
    loan *l = calloc(1, sizeof *l + PyBUF_MAX_NDIM * sizeof(int64_t));
    if (!l)
        return PyErr_NoMemory();
    if (PyObject_GetBuffer(array, &l->array, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE) < 0) {
        free(l);
        return NULL;
    }
    for (int i = 0; i < l->array.ndim; i++)
        l->extents[i] = l->array.shape[i];
    l->data = l->array.buf;
    l->device_type = DLPACK_CPU;
    l->dimensions = l->array.ndim;
    l->type_code = type_code;
    l->bits = (uint8_t)(8 * l->array.itemsize);
    l->lanes = 1;
    l->shape = l->extents;
    l->context = l;
    l->deleter = give_back;
    return PyLong_FromVoidPtr(l);
}

GR_BINDING(reclaim)
{
    (void)args;
    for (loan *l = gr_atomic_swap_pointer(&returned, NULL), *next; l; l = next) {
        next = l->next;
        PyBuffer_Release(&l->array);
        free(l);
    }
    Py_RETURN_NONE;
}
