"""Walking through all the headers of a tar."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np

from ..base.types import Array
from ..storage.interface import StoredFile
from .headers import Kind, read_entry

Advance = Callable[[int], object]  # is told of each further number of bytes


class Entries(NamedTuple):
    """The files and the links in a tar, in its order.

    Attributes:
        rows: For each, the `offset`, `size` and `header_sum` of its `Entry`. A link's size is -1.
        names: Their names, each with a NUL after it.
    """

    rows: Array
    names: bytes


def read_entries(file: StoredFile, advance: Advance) -> Entries:
    rows, names, at = bytearray(), bytearray(), 0
    while True:
        start = at
        entry = read_entry(file, at)
        at = entry.end if entry else file.size
        advance(at - start)
        if entry is None:
            file.check_unchanged()
            return Entries(np.frombuffer(rows, np.int64).reshape(-1, 3), bytes(names))
        if entry.kind is not Kind.OTHER:
            size = entry.size if entry.kind is Kind.FILE else -1
            rows += np.array([entry.offset, size, entry.header_sum], np.int64).tobytes()
            names += entry.name + b"\0"
