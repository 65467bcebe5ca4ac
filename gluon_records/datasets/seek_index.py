"""The memory in which the extension keeps the seek points of a dataset's large JPEGs."""

from __future__ import annotations

import contextlib
import mmap
from typing import Any

MOST_BYTES = 256 << 20
LEAST_MEAN_RECORD = 128 << 10  # bytes; smaller JPEGs are decoded too quickly for points to pay
_SMALLER_THAN_DATA = 16  # times; a photograph is about 150 times the size of its points


class SeekIndex:
    """Forked workers share it, and any other copy starts empty. Only its used pages take memory.

    native/src/seek_index.h has the layout. `block` is None for a dataset of small records.
    """

    def __init__(self, data_bytes: int, records: int) -> None:
        self._arguments = data_bytes, records
        self.block: mmap.mmap | None = None
        if data_bytes >= LEAST_MEAN_RECORD * records > 0:
            with contextlib.suppress(OSError):  # as under `ulimit -v`; only speed depends on it
                self.block = mmap.mmap(-1, min(data_bytes // _SMALLER_THAN_DATA, MOST_BYTES))

    def __reduce__(self) -> tuple[Any, ...]:
        return SeekIndex, self._arguments
