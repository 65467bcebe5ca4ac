"""Images that are plain ranges of bytes, with nothing around them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..base.shared_memory import SharedArray
from ..base.types import Array
from ..errors import BadRecordError, Place
from ..images.backends.native import probe
from ..native.structs import IMAGE_RANGE
from ..records.catalog import check_room
from ..records.checks import spread
from ..records.payload import LazyPayload
from ..storage.interface import Storage, StoredFile
from .image_files import SIGNATURE_SIZE, Heads
from .stored import Ranges

LARGEST_IMAGE = 1 << 29
_SAMPLE = 16
_ROOM = 8  # for a signature in a block of heads


class ImageTable:
    """Row i is `sizes[i]` bytes at `offsets[i]` of file number `files[i]`. Its key is i.

    It is both a `Container` and its `ImageFiles`. A subclass names the rows, and identifies them.
    """

    reads_tails = False
    _is_held = False

    def __init__(self, storage: Storage, files: Array, offsets: Array, sizes: Array) -> None:
        self.storage = storage
        self._columns = tuple(map(SharedArray, (files, offsets, sizes)))

    def __len__(self) -> int:
        return len(self._columns[0].array)

    def place(self, row: int) -> Place:
        raise NotImplementedError

    @property
    def fingerprints(self) -> list[tuple[int, int, int]]:
        raise NotImplementedError

    @property
    def container(self) -> ImageTable:
        return self

    @property
    def keys(self) -> Array:
        return np.arange(len(self), dtype=np.int64)

    @property
    def digests(self) -> list[int | None]:
        return []

    @property
    def identity(self) -> object:
        versions = self.storage.versions
        return (self.storage.names, versions) if versions else None

    def source_paths(self, rows: Array) -> list[str | None] | None:
        return None

    def check_unchanged(self) -> None:
        """Each read has checked its own file, and asking again for all would take long."""

    def ranges(self, rows: Array) -> Ranges:
        files, offsets, sizes = self._columns
        return files.array[rows], offsets.array[rows], sizes.array[rows]

    def prefetch(self, rows: Array) -> None:
        self.storage.prefetch(*self.ranges(rows))

    def holding(self, rows: Array, limit: int | None, divisible: bool) -> ImageTable:
        if self._is_held or not self.storage.is_slow:
            return self
        files, offsets, sizes = self.ranges(rows)
        sizes = sizes.clip(0, limit)
        check_room(sizes, divisible)
        view = object.__new__(type(self))
        vars(view).update(vars(self), storage=self.storage.hold(files, offsets, sizes))
        view._is_held = True
        return view

    def heads(self, rows: Array, turning: int | None, is_ahead: bool = False) -> Heads:
        ranges = np.zeros(len(rows), IMAGE_RANGE)
        ranges["file"], ranges["offset"], ranges["length"] = self.ranges(rows)
        ranges["checksum"] = -1
        is_plain = np.zeros(len(rows), bool)
        if turning is not None:
            is_plain = probe(self.storage.lend(), ranges, turning)
        errors = {
            slot: self.place(rows[slot]).error(
                "is larger than 512 MiB, the most that an image may take"
            )
            for slot in np.flatnonzero(ranges["length"] >= LARGEST_IMAGE).tolist()
        }
        block, starts = np.zeros(len(rows) * _ROOM, np.uint8), np.arange(len(rows)) * _ROOM
        for slot in np.flatnonzero(~is_plain).tolist():
            file, offset, length = ranges[slot].item()[:3]
            signature = self.storage.read(file, offset, min(length, SIGNATURE_SIZE))
            block.data[starts[slot] : starts[slot] + len(signature)] = signature
        return Heads(ranges, is_plain, block, starts, errors)

    def sampled_heads(self) -> Heads:
        return self.heads(spread(len(self), _SAMPLE), turning=None)

    def image(self, row: int) -> bytes:
        file, offset, size = (column.array.item(row) for column in self._columns)
        data = self.storage.read(file, offset, size)
        self.storage.check_unchanged(file)
        return data

    def images(self, rows: Array, ranges: Array) -> Iterator[bytes | BadRecordError]:
        return map(self.image, rows.tolist())

    def lazy_image(self, row: int, image_start: int, tail_size: int = 0) -> LazyPayload:
        file, offset, size = (column.array.item(row) for column in self._columns)
        return LazyPayload(StoredFile(self.storage, file), [(offset, size)], image_start, tail_size)
