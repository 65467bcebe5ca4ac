/* Listing the files in a tar, without the GIL. */
#include "bindings.h"

#include "../io/tar.h"

GR_BINDING(scan_tar)
{
    PyObject *lent, *found, *names, *result = NULL;
    long long number, at;
    if (!PyArg_ParseTuple(args, "OLLOO", &lent, &number, &at, &found, &names))
        return NULL;
    gr_held held = {0};
    gr_files files;
    gr_tar_listing listing = {0};
    Py_ssize_t most_files = -1, most_name_bytes = -1;
    if (gr_parse_files(&held, lent, &files) &&
        (listing.files = gr_hold(&held, found, true, sizeof(gr_tar_file), &most_files)) &&
        (listing.names = gr_hold(&held, names, true, 1, &most_name_bytes))) {
        listing.most_files = (size_t)most_files;
        listing.most_name_bytes = (size_t)most_name_bytes;
        Py_BEGIN_ALLOW_THREADS
        gr_reader reader;
        if (gr_open(&reader, &files, number)) {
            at = gr_list_tar(&reader, at, &listing);
            gr_close(&reader);
        }
        Py_END_ALLOW_THREADS
        result = Py_BuildValue("nnL", (Py_ssize_t)listing.count, (Py_ssize_t)listing.name_bytes, at);
    }
    gr_let_go(&held);
    return result;
}
