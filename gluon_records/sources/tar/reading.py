"""Reading many small ranges of many files at once."""

from __future__ import annotations

import numpy as np

from ... import native
from ...base.types import Array
from ...storage.interface import Storage


def read_together(storage: Storage, files: Array, offsets: Array, sizes: Array) -> Array:
    """Return the ranges back to back. Python reads, or explains, what the extension cannot."""
    ends = sizes.cumsum()
    block, lent = np.empty(int(sizes.sum()), np.uint8), storage.lend()
    if lent:
        unread = native.core.read_ranges(lent, files, offsets, sizes, block)
    else:
        unread = list(range(len(files)))
    places = (column[unread].tolist() for column in (files, offsets, sizes, ends))
    for file, offset, size, end in zip(*places):
        block.data[end - size : end] = storage.read(file, offset, size)
    for file in set(files[unread].tolist()):
        storage.check_unchanged(file)
    return block
