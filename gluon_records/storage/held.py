"""Ranges of slow files that are in memory, where the extension can read them."""

from __future__ import annotations

from bisect import bisect_right

import numpy as np

from .. import native
from ..base.caching import cached_property
from ..base.types import Array
from .interface import LentFiles, Storage, StoredFile


class HeldStorage(Storage):
    """Buffer i has the bytes of `files[i]` from `offsets[i]` on. Other reads go to `source`.

    It lives for as long as the batches that it was made for, and in one process.
    """

    def __init__(
        self,
        source: Storage,
        lent: LentFiles,
        files: Array,
        offsets: Array,
        buffers: list[memoryview],
    ) -> None:
        self.names, self.sizes, self.is_remote = source.names, source.sizes, source.is_remote
        sizes = np.fromiter(map(len, buffers), np.int64, len(buffers))
        order = np.lexsort((sizes, offsets, files))  # a search finds the longest at a place
        self._source, self._places = source, np.stack([files[order], offsets[order]], axis=1)
        self._buffers = tuple(buffers[at] for at in order.tolist())
        self._lent = lent._replace(held=(self._places, self._buffers))

    @cached_property
    def _starts(self) -> list[list[int]]:
        return self._places.tolist()

    def _find(self, file: int, offset: int, size: int) -> memoryview | None:
        at = bisect_right(self._starts, [file, offset]) - 1
        if at < 0 or self._starts[at][0] != file:
            return None
        skip = offset - self._starts[at][1]
        return (
            self._buffers[at][skip : skip + size] if skip + size <= len(self._buffers[at]) else None
        )

    def read(self, file: int, offset: int, size: int) -> bytes:
        found = self._find(file, offset, max(0, min(size, self.sizes[file] - offset)))
        return self._source.read(file, offset, size) if found is None else found.tobytes()

    def read_ranges(self, file: int, offsets: Array, sizes: Array) -> Array:
        held = (self._find(file, *one) is not None for one in zip(offsets.tolist(), sizes.tolist()))
        if all(held):
            return super().read_ranges(file, offsets, sizes)
        return self._source.read_ranges(file, offsets, sizes)

    def hold(self, files: Array, offsets: Array, sizes: Array) -> Storage:
        more = self._source.hold(files, offsets, sizes)
        if not isinstance(more, HeldStorage):
            return self
        files, offsets = np.concatenate([self._places, more._places]).T
        return HeldStorage(
            self._source, self._lent, files, offsets, [*self._buffers, *more._buffers]
        )

    def lend(self) -> LentFiles | None:
        return self._lent if native.core else None

    def check_unchanged(self, file: int) -> None:
        self._source.check_unchanged(file)

    def is_appended(self, file: int) -> bool:
        return self._source.is_appended(file)

    def location(self, file: int) -> str:
        return self._source.location(file)

    def beside(self, file: int, suffix: str, cut: int, loss: str) -> StoredFile | None:
        return self._source.beside(file, suffix, cut, loss)
