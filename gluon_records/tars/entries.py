"""Walking through all the headers of a tar."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np

from .. import native
from ..base.types import Array
from ..storage.interface import StoredFile
from .headers import Kind, read_entry

Advance = Callable[[int], object]  # is told of each further number of bytes

_ENTRIES_AT_ONCE, _ROOM_FOR_NAMES = 1 << 12, 1 << 18
_WINDOW = 1 << 23  # of a remote tar, which would else take a request for each header


class Entries(NamedTuple):
    """The files and the links in a tar, in its order.

    Attributes:
        rows: For each, the `offset`, `size` and `header_sum` of its `Entry`. A link's size is -1.
        names: Their names, each with a NUL after it.
    """

    rows: Array
    names: bytes


def read_entries(file: StoredFile, advance: Advance) -> Entries:
    """The extension passes the usual entries without the GIL. Python judges every other one."""
    found, room = np.empty((_ENTRIES_AT_ONCE, 3), np.int64), np.empty(_ROOM_FOR_NAMES, np.uint8)
    rows, names, at = bytearray(), bytearray(), 0
    window, window_end = file, 0
    while True:
        start = at
        if file.storage.is_remote and window_end <= at < file.size:
            held = file.storage.hold(*np.array([[file.number], [at], [_WINDOW]], np.int64))
            window, window_end = StoredFile(held, file.number), at + _WINDOW
        if lent := window.storage.lend():
            count, name_bytes, at = native.core.scan_tar(lent, file.number, at, found, room)
            rows += found[:count].tobytes()
            names += room[:name_bytes].tobytes()
        entry = read_entry(window, at)
        at = entry.end if entry else file.size
        advance(at - start)
        if entry is None:
            file.check_unchanged()
            return Entries(np.frombuffer(rows, np.int64).reshape(-1, 3), bytes(names))
        if entry.kind is not Kind.OTHER:
            size = entry.size if entry.kind is Kind.FILE else -1
            rows += np.array([entry.offset, size, entry.header_sum], np.int64).tobytes()
            names += entry.name + b"\0"
