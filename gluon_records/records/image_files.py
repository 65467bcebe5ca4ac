"""Image files, read as if each were a record."""

from __future__ import annotations

import os
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import native
from ..base.caching import cached_property
from ..base.shared_memory import SharedArray, starting_a_process
from ..base.types import Array
from ..errors import LEAVE_OUT, BadRecordError, Place, RecordError, file_error
from ..storage.interface import Storage
from ..storage.local import LocalStorage
from .catalog import Catalog, check_room
from .framing import LENGTH_MASK, Record
from .header import HEADER
from .payload import LazyPayload
from .reader import Probe, RecordBatch

_UNFRAMED = -32  # the offset of a file that is read as if a frame and an image header led it
_REPLACE = "Replace or remove the file, or let the DataLoader replace it with on_error='skip'."


class _FilePlace(Place):
    def __str__(self) -> str:
        return self.path

    def error(self, problem: str, remedy: str = LEAVE_OUT) -> BadRecordError:
        return super().error(problem, remedy.replace(LEAVE_OUT, _REPLACE))


class ImageFiles(Catalog):
    """Row i is file i, behind an image header that holds its label. Its key is i."""

    def __init__(self, paths: Sequence[str], labels: Array) -> None:
        try:
            self.storage = LocalStorage(paths)
        except RecordError as error:
            problem = "is named like an image, but is not a regular file"
            raise file_error(str(error.path), problem, "Rename or remove it.") from None
        self._labels = SharedArray(labels)
        self._sizes = SharedArray(np.array(self.storage.sizes, np.int64))
        self._keys = SharedArray(np.arange(len(paths), dtype=np.int64))
        self._offsets = SharedArray(np.full(len(paths), _UNFRAMED, np.int64))

    def __reduce_ex__(self, protocol: Any) -> Any:
        if starting_a_process():
            return object.__reduce_ex__(self, protocol)
        return ImageFiles, (self.storage.names, self._labels.array)

    @cached_property
    def fingerprints(self) -> list[tuple[int, int, int]]:
        names = "/".join(map(os.path.basename, self.storage.names))
        checksum = zlib.crc32(self._labels.array.data, zlib.crc32(os.fsencode(names)))
        return [(len(self), int(self._sizes.array.sum()), checksum)]

    @property
    def identity(self) -> object:
        return super().identity, zlib.crc32(self._labels.array.data)

    def __len__(self) -> int:
        return len(self.keys)

    def _files_of(self, rows: Any) -> Any:
        return np.asarray(rows, np.int64)

    def place(self, row: int) -> Place:
        return _FilePlace(self.storage.names[row], int(row), 0)

    def source_paths(self, rows: Array) -> list[str | None] | None:
        return [self.storage.names[row] for row in rows.tolist()]

    def check_unchanged(self) -> None:
        """Each read has checked its own file, and asking again for all would take long."""

    def lazy_payload(self, row: int, skip: int) -> LazyPayload:
        file = self.files[row]
        return LazyPayload(file, [(0, file.size)], skip - HEADER.size)

    def read_one(self, row: int, limit: int = LENGTH_MASK) -> Record:
        file = self.files[row]
        if HEADER.size + file.size > LENGTH_MASK:
            raise self.place(row).error("is larger than 512 MiB, the most that an image may take")
        data = file.read(0, max(0, limit - HEADER.size))
        file.check_unchanged()
        payload = HEADER.pack(0, self._labels.array[row], 0, 0) + data
        return Record(payload[:limit], HEADER.size + file.size, file.size)

    def read(self, rows: Array, limits: Array | int, probe: Probe | None = None) -> RecordBatch:
        held = self.holding(rows, limits) if len(rows) > 1 else self
        records = Catalog.read(held, rows, np.maximum(limits, HEADER.size))
        if probe is not None and (lent := held.storage.lend()):
            files, offsets, lengths = self.ranges(rows)
            sizes = np.empty((len(rows), 2), np.int64)
            others = native.core.probe_images(lent, files, offsets, lengths, sizes, probe.exif)
            sizes[others + list(records.errors)] = 0
            records.refs["width"], records.refs["height"] = sizes.T
            records.refs["is_probed"] = sizes[:, 0] > 0
        records.block.view("<f4")[records.starts // 4 + 1] = self._labels.array[rows]
        return records

    def ranges(self, rows: Array) -> tuple[Array, Array, Array]:
        return self._files_of(rows), np.zeros(len(rows), np.int64), self._sizes.array[rows]

    def _hold(self, rows: Array, limits: Array | int | None, divisible: bool) -> Storage:
        files, offsets, sizes = self.ranges(rows)
        sizes = sizes if limits is None else sizes.clip(0, limits)
        check_room(sizes, divisible)
        return self.storage.hold(files, offsets, sizes)

    def prefetch(self, rows: Array) -> None:
        self.storage.prefetch(*self.ranges(rows))

    def prefetch_rest(self, rows: Array, refs: Array) -> None:
        """The files' sizes were known from the start."""
