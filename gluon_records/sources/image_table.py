"""Images that are plain ranges of bytes, with nothing around them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeVar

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
_Table = TypeVar("_Table", bound="ImageTable")


class ImageTable:
    """Row i is `sizes[i]` bytes at `offsets[i]` of file number `files[i]`. Its key is i.

    It is both a `Container` and its `ImageFiles`. A subclass names the rows, and identifies them.
    One that keeps a table of its own overrides `__len__` and `_images_at`.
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

    def _images_at(self, rows: Array) -> Ranges:
        files, offsets, sizes = self._columns
        return files.array[rows], offsets.array[rows], sizes.array[rows]

    def _image_at(self, row: int) -> tuple[int, int, int]:
        files, offsets, sizes = self._images_at(np.array([row]))
        return files.item(), offsets.item(), sizes.item()

    def ranges(self, rows: Array) -> Ranges:
        return self._images_at(rows)

    def _starts_of_images(self, rows: Array, limit: int) -> Ranges:
        """Return what `heads` reads of those rows, with up to `limit` bytes of each image."""
        files, offsets, sizes = self._images_at(rows)
        return files, offsets, sizes.clip(0, limit)

    def _view(self: _Table, **changes: Any) -> _Table:
        """Return a copy with other attributes. `copy.copy` would open the files again."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), **changes)
        return view

    def prefetch(self, rows: Array) -> None:
        self.storage.prefetch(*self.ranges(rows))

    def holding(self: _Table, rows: Array, limit: int | None, divisible: bool) -> _Table:
        if self._is_held or not self.storage.is_slow:
            return self
        ranges = self.ranges(rows) if limit is None else self._starts_of_images(rows, limit)
        check_room(ranges[2], divisible)
        return self._view(storage=self.storage.hold(*ranges), _is_held=True)

    def heads(self, rows: Array, turning: int | None, is_ahead: bool = False) -> Heads:
        ranges = np.zeros(len(rows), IMAGE_RANGE)
        ranges["file"], ranges["offset"], ranges["length"] = self._images_at(rows)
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
        file, offset, size = self._image_at(row)
        data = self.storage.read(file, offset, size)
        self.storage.check_unchanged(file)
        return data

    def images(self, rows: Array, ranges: Array) -> Iterator[bytes | BadRecordError]:
        return map(self.image, rows.tolist())

    def lazy_image(self, row: int, image_start: int, tail_size: int = 0) -> LazyPayload:
        file, offset, size = self._image_at(row)
        return LazyPayload(StoredFile(self.storage, file), [(offset, size)], image_start, tail_size)
