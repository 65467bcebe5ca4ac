#include "bindings.h"

#include "../codecs/jpeg/decode.h"
#include "../io/crc.h"
#include "../io/records.h"
#include "../kernels/choice.h"
#include "../render/warp.h"

#define METHOD(name) {#name, py_##name, METH_VARARGS, NULL},
static PyMethodDef methods[] = {GR_BINDINGS(METHOD){NULL, NULL, 0, NULL}};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "_core", .m_size = -1, .m_methods = methods};

/* All that Python mirrors, in ../../structs.py, which checks itself against this at import. */
#define FIELD(type, name)                                                                          \
    {#type "." #name, offsetof(type, name)}, {#type "." #name ".size", sizeof((type *)0)->name}
#define SIZE(type) {#type, sizeof(type)}
#define CONSTANT(name, value) {#name, value},
#define FILTER(name, number, kind) {#name, number}, {#name ".kind", GR_FILTER_##kind},
#define OPERATION(name, number, kind) {#name, number}, {#name ".kind", GR_OP_##kind},
static const struct {
    const char *name;
    long value;
} layout[] = {
    SIZE(gr_file), FIELD(gr_file, fd), FIELD(gr_file, path), FIELD(gr_file, size),
    FIELD(gr_file, modified), FIELD(gr_file, inode),

    SIZE(gr_record_ref), FIELD(gr_record_ref, file), FIELD(gr_record_ref, offset),
    FIELD(gr_record_ref, length), FIELD(gr_record_ref, width), FIELD(gr_record_ref, height),
    FIELD(gr_record_ref, checksum), FIELD(gr_record_ref, kind),

    SIZE(gr_image_range), FIELD(gr_image_range, file), FIELD(gr_image_range, offset),
    FIELD(gr_image_range, length), FIELD(gr_image_range, image_start),
    FIELD(gr_image_range, checksum), FIELD(gr_image_range, width), FIELD(gr_image_range, height),
    FIELD(gr_image_range, kind), FIELD(gr_image_range, is_mask), FIELD(gr_image_range, tail_size),

    SIZE(gr_item), FIELD(gr_item, image), FIELD(gr_item, plan), FIELD(gr_item, output),
    FIELD(gr_item, row), FIELD(gr_item, placement), FIELD(gr_item, x), FIELD(gr_item, y),
    FIELD(gr_item, width), FIELD(gr_item, height), FIELD(gr_item, left), FIELD(gr_item, top),
    FIELD(gr_item, kept),

    SIZE(gr_plan), FIELD(gr_plan, source_start), FIELD(gr_plan, source_size),
    FIELD(gr_plan, source_flip), FIELD(gr_plan, scaled_size), FIELD(gr_plan, keep_start),
    FIELD(gr_plan, keep_size), FIELD(gr_plan, flip), FIELD(gr_plan, margin), FIELD(gr_plan, size),
    FIELD(gr_plan, filter), FIELD(gr_plan, fill), FIELD(gr_plan, operation_count),
    FIELD(gr_plan, reduction),

    SIZE(gr_operation), FIELD(gr_operation, kind), FIELD(gr_operation, values),

    SIZE(gr_erased_box), FIELD(gr_erased_box, x), FIELD(gr_erased_box, y),
    FIELD(gr_erased_box, width), FIELD(gr_erased_box, height), FIELD(gr_erased_box, seed),

    GR_PLACEMENTS(CONSTANT) GR_PROGRESS(CONSTANT) GR_IMAGE_KINDS(CONSTANT)
    GR_FILTERS(FILTER) GR_OPERATIONS(OPERATION)
};

static PyObject *layout_dict(void)
{
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < sizeof layout / sizeof *layout; i++) {
        PyObject *value = PyLong_FromLong(layout[i].value);
        if (!value || PyDict_SetItemString(dict, layout[i].name, value) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(value);
    }
    return dict;
}

static PyObject *kernel_table_names(void)
{
    PyObject *names = PyList_New(0);
    for (size_t n = 0; names && gr_kernel_table_name(n); n++) {
        PyObject *name = PyUnicode_FromString(gr_kernel_table_name(n));
        if (!name || PyList_Append(names, name) < 0)
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

PyMODINIT_FUNC PyInit__core(void)
{
    gr_prepare_kernels();
    gr_prepare_warps();
    PyObject *own_huffman = gr_jpeg_choose_huffman() ? Py_True : Py_False;
    PyObject *module = PyModule_Create(&definition), *dict = layout_dict();
    PyObject *tables = kernel_table_names();
    if (module && (!dict || PyObject_SetAttrString(module, "LAYOUT", dict) < 0 ||
                   !tables || PyObject_SetAttrString(module, "KERNEL_TABLES", tables) < 0 ||
                   PyObject_SetAttrString(module, "OWN_HUFFMAN", own_huffman) < 0 ||
                   PyModule_AddStringConstant(module, "CRC_LIBRARY", GR_CRC_LIBRARY) < 0 ||
                   PyModule_AddStringConstant(module, "LIBJPEG_TURBO", gr_jpeg_version()) < 0))
        Py_CLEAR(module);
    Py_XDECREF(dict);
    Py_XDECREF(tables);
    return module;
}
