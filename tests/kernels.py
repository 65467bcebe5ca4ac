"""Running the extension on each of its tables of kernels."""

from contextlib import contextmanager

from gluon_records import native

TABLES = native.core.KERNEL_TABLES if native.core else []


@contextmanager
def using(table):
    native.core.use_kernels(table)
    try:
        yield
    finally:
        native.core.use_kernels(TABLES[-1])


def on_each_table(work):
    """What `work()` returns with each table, the portable one first."""
    results = []
    for table in TABLES:
        with using(table):
            results.append(work())
    return results
