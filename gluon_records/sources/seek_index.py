"""The memory in which the extension keeps the seek points of a dataset's large JPEGs."""

from __future__ import annotations

import contextlib
import mmap
from typing import Any

from ..base.shared_block import SharedBlock
from ..base.shared_memory import starting_a_process
from ..base.types import Array

MOST_BYTES = 256 << 20
LEAST_MEAN_RECORD = 128 << 10  # bytes; smaller JPEGs are decoded too quickly for points to pay
_SMALLER_THAN_DATA = 16  # times; a photograph is about 150 times the size of its points


class SeekIndex:
    """Worker processes share it, and any other copy starts empty. Only used pages take memory.

    native/src/jobs/seek_index.h has the layout. `block` is None for a dataset of small records.
    """

    def __init__(self, data_bytes: int, records: int, shared: SharedBlock | None = None) -> None:
        self._arguments, self._shared = (data_bytes, records), shared
        self.block: mmap.mmap | Array | None = None
        if shared is not None:
            self.block = shared.memory
        elif data_bytes >= LEAST_MEAN_RECORD * records > 0:
            with contextlib.suppress(OSError):  # as under `ulimit -v`; only speed depends on it
                self.block = mmap.mmap(-1, min(data_bytes // _SMALLER_THAN_DATA, MOST_BYTES))

    def __reduce__(self) -> tuple[Any, ...]:
        if self.block is None or not starting_a_process():
            return SeekIndex, self._arguments
        if self._shared is None:  # it takes descriptors, so it waits for the first spawned process
            with contextlib.suppress(OSError, MemoryError):
                self._shared = SharedBlock(len(self.block))
                self.block = self._shared.memory
        return SeekIndex, (*self._arguments, self._shared)
