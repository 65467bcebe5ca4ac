"""The records of one or more files, numbered from 0."""

from __future__ import annotations

import os
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Callable, Optional, Union

import numpy as np

from ..base.shared_memory import SharedArray, starting_a_process
from ..base.types import Array, FilePath
from ..errors import Place, file_error
from .checks import spread
from .file import RecordFile, absolute
from .framing import LENGTH_MASK
from .index import Index
from .on_disk import OnDisk
from .reader import Payloads, expect_rows, open_indexed, read_indexed, read_rows

Paths = Union[FilePath, Sequence[FilePath]]

# Gives the rows of a file's index that are samples. It has to be picklable.
Selector = Optional[Callable[[RecordFile, Index], Index]]


def _listed(paths: Paths) -> list[str]:
    if isinstance(paths, (str, bytes, os.PathLike)):
        return [absolute(paths)]
    if hasattr(paths, "transform"):
        raise TypeError("give the path of a .rec file, or a list of them, not a dataset")
    return [absolute(path) for path in paths]


def _joined(columns: list[Array]) -> SharedArray:
    if len({column.dtype.kind for column in columns}) > 1:
        columns[:] = [column.astype(str) for column in columns]
    joined = columns[0] if len(columns) == 1 else np.concatenate(columns)
    columns.clear()  # keeps the peak of memory down
    return SharedArray(joined)


class Catalog:
    """Never changes, so threads and forked processes share it as it is.

    A spawned process maps the index. Any other pickle holds absolute paths, and reads it again.
    """

    def __init__(self, paths: Paths, indexes: Paths | None = None, select: Selector = None) -> None:
        rec_paths = _listed(paths)
        index_paths = None if indexes is None else _listed(indexes)
        if not rec_paths:
            raise ValueError("the list of .rec files is empty; check the pattern that made it")
        if index_paths is not None and len(index_paths) != len(rec_paths):
            raise ValueError(
                f"index= names {len(index_paths)} files for {len(rec_paths)} .rec files; "
                "give one for each, in the same order"
            )
        self._recipe = rec_paths, index_paths, select
        self.files: list[RecordFile] = []
        keys, offsets = [], []
        for number, path in enumerate(rec_paths):
            file, index = open_indexed(path, index_paths[number] if index_paths else None)
            if select:
                index = select(file, index)
            self.files.append(file)
            keys.append(index.keys)
            offsets.append(index.offsets)
        del index
        self._firsts = [0, *accumulate(map(len, offsets))]
        self._keys, self._offsets = _joined(keys), _joined(offsets)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if starting_a_process():
            return super().__reduce_ex__(protocol)
        return _reopen, (self._recipe, self.fingerprints)

    @cached_property
    def fingerprints(self) -> list[tuple[int, int, int]]:
        """For each file: its records, its bytes, and a checksum of its index and some headers."""
        prints = []
        for number, file in enumerate(self.files):
            index = self._index(number)
            checksum = zlib.crc32(index.keys.view(np.uint8).data, zlib.crc32(index.offsets.data))
            for offset in index.offsets[spread(len(index.offsets), 32)].tolist():
                checksum = zlib.crc32(file.read(offset, 32), checksum)
            file.check_unchanged()
            prints.append((len(index.offsets), file.size, checksum))
        return prints

    def __len__(self) -> int:
        return self._firsts[-1]

    @property
    def keys(self) -> Array:
        return self._keys.array

    def _index(self, number: int) -> Index:
        rows = slice(self._firsts[number], self._firsts[number + 1])
        return Index(self._keys.array[rows], self._offsets.array[rows], None)

    def place(self, row: int) -> Place:
        file = self.files[bisect_right(self._firsts, row) - 1]
        return Place(file.path, self.keys[row].item(), int(self._offsets.array[row]))

    def on_disk(self, row: int, skip: int) -> OnDisk:
        return OnDisk(self.files[bisect_right(self._firsts, row) - 1], self.place(row), skip)

    def by_file(self, rows: Array) -> Iterator[tuple[RecordFile, Index, Array, Array]]:
        """Each file that has some of `rows`, its index, their slots, and their rows in it."""
        if len(self.files) == 1:
            yield self.files[0], self._index(0), np.arange(len(rows)), rows
            return
        numbers = np.searchsorted(self._firsts, rows, side="right") - 1
        for number in np.unique(numbers).tolist():
            slots = np.flatnonzero(numbers == number)
            yield self.files[number], self._index(number), slots, rows[slots] - self._firsts[number]

    def expect(self, rows: Array) -> None:
        for file, index, _, own_rows in self.by_file(rows):
            expect_rows(file, index, own_rows)

    def read_one(self, row: int) -> bytes:
        number = bisect_right(self._firsts, row) - 1
        index, row = self._index(number), row - self._firsts[number]
        offset = int(index.offsets[row])
        return read_indexed(self.files[number], index.offsets, offset, index.key(row))[0]

    def read(self, rows: Array, limit: int = LENGTH_MASK) -> Payloads:
        """The payloads of `rows`, or their first `limit` bytes."""
        if len(self.files) == 1:
            return read_rows(self.files[0], self._index(0), rows, limit)
        starts, lengths = np.empty((2, len(rows)), np.int64)
        blocks, size, failures = [], 0, {}
        for file, index, slots, own_rows in self.by_file(rows):
            part = read_rows(file, index, own_rows, limit)
            starts[slots], lengths[slots] = part.starts + size, part.lengths
            failures.update({int(slots[slot]): error for slot, error in part.failures.items()})
            blocks.append(part.block)
            size += len(part.block)
        block = np.concatenate(blocks)
        return Payloads(block, starts, lengths, failures)


def _reopen(recipe: tuple[Any, ...], fingerprints: list[tuple[int, int, int]]) -> Catalog:
    catalog = Catalog(*recipe)
    for file, then, now in zip(catalog.files, fingerprints, catalog.fingerprints):
        if then != now:
            raise file_error(
                file.path,
                f"holds other records than when the dataset was pickled: it had {then[0]:,} "
                f"records in {then[1]:,} bytes, and has {now[0]:,} in {now[1]:,} now",
                "Restore the file and its index, or open the dataset afresh.",
            )
    return catalog
