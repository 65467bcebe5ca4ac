"""The checks of an index that would make opening slow, and so are made as its records are read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Callable

import numpy as np

from ..base.caching import UnpickledCache
from ..base.shared_memory import SharedArray
from ..base.types import Array
from ..storage.interface import StoredFile
from .checksums import required_sums
from .gaps import Coverage, Span, plain_ends, readable
from .header import HEADER
from .index import Index
from .left_out import SampleTest, check_gap, check_whole
from .reader import RecordBatch, read_rows
from .sum_file import SumTable
from .swaps import SwapCheck, may_be_swapped

# Gives the file of a number, and the lines of its index that are samples.
Lookup = Callable[[int], tuple[StoredFile, Index]]

_HEADS_AT_ONCE = 1 << 13


def _by_file(records: RecordBatch, slots: Array, watched: set[int]) -> Iterator[tuple[int, Array]]:
    slots = readable(records, slots)
    files = records.refs["file"][slots]
    for number in watched.intersection(files.tolist()):
        yield number, slots[files == number]


class IndexWatch:
    """Watches a catalog's files for records that an index leaves out, and for swapped offsets.

    `gaps` and `swaps` have the numbers of the files in which opening could not rule these out.
    Without `is_sample`, an index may leave out any record.
    """

    def __init__(self, is_sample: SampleTest | None = None) -> None:
        self._is_sample = is_sample
        self.gaps: set[int] = set()
        self.swaps: set[int] = set()
        self._summed: set[int] = set()
        self._others: dict[int, SharedArray] = {}
        self._made = UnpickledCache()  # what each process makes when it first needs it

    def open(self, file: StoredFile, index: Index, sums: SumTable | None, *, named: bool) -> None:
        """Make the quick checks of a whole index, which the user may have `named`."""
        if index.path is None:  # the file was scanned
            return
        if may_be_swapped(index):
            self.swaps.add(file.number)
            if not file.storage.is_remote:
                SwapCheck(file, index).check_disorder()
        if self._is_sample and not named and not check_whole(file, index, sums, self._is_sample):
            self.gaps.add(file.number)
            if sums is not None:
                self._summed.add(file.number)

    def note_selection(self, number: int, index: Index) -> None:
        """The listed records that are no samples are no gap."""
        if number in self.gaps and index.others is not None:
            self._others[number] = SharedArray(index.others)

    def _coverage(self, number: int, lookup: Lookup) -> Coverage:
        if ("coverage", number) not in self._made:
            file, index = lookup(number)
            if number in self._others:
                index = index._replace(others=self._others[number].array)
            self._made["coverage", number] = Coverage(file, index)
        return self._made["coverage", number]

    def _meet_gap(self, file: StoredFile, index: Index, gap: Span) -> None:
        """Raise unless the gap is harmless."""
        assert self._is_sample
        if file.number in self._summed and ("sums", file.number) not in self._made:
            self._made["sums", file.number] = required_sums(file)
        check_gap(file, index, gap, self._made.get(("sums", file.number)), self._is_sample)

    def _check_ends(self, number: int, offsets: Array, ends: Array, lookup: Lookup) -> None:
        for gap in self._coverage(number, lookup).gaps_after(offsets, ends):
            if ("harmless", number, gap) not in self._made:
                self._meet_gap(*lookup(number), gap)
                self._made["harmless", number, gap] = True

    def check_end(self, number: int, offset: int, end: int, lookup: Lookup) -> None:
        """Of one record, which does not seem to end where the next line's starts."""
        if number in self.gaps and not self._coverage(number, lookup).has_sample_at(end):
            self._check_ends(number, np.array([offset]), np.array([end]), lookup)

    def check_key(self, number: int, key: int, lookup: Lookup) -> None:
        """Of one record, whose header id is not its key."""
        if number in self.swaps:
            if ("swaps", number) not in self._made:
                self._made["swaps", number] = SwapCheck(*lookup(number))
            check = self._made["swaps", number]
            check.check(key)
            if not check.applies:
                self.swaps.discard(number)

    def check_ends(self, records: RecordBatch, following: Array, lookup: Lookup) -> None:
        """`following` has the offset on the line after each record's."""
        offsets = records.refs["offset"]
        ends = plain_ends(offsets, records.lengths)
        if len(doubtful := (ends != following).nonzero()[0]):
            for number, slots in _by_file(records, doubtful, self.gaps):
                self._check_ends(number, offsets[slots], ends[slots], lookup)

    def check_keys(self, records: RecordBatch, keys: Array, lookup: Lookup) -> None:
        """The records' headers must have been read."""
        block = records.block
        numbers = np.ndarray(len(block) - 15, "<i8", block, offset=8, strides=(1,))
        if len(doubtful := (numbers[records.starts] != keys).nonzero()[0]):
            for number, slots in _by_file(records, doubtful, self.swaps):
                for key in keys[slots].tolist():
                    self.check_key(number, key, lookup)


def check_everywhere(
    file: StoredFile, index: Index, sums: SumTable | None, is_sample: SampleTest, *, named: bool
) -> None:
    """Make all checks at once, for a command that is about to go through the whole file."""
    watch = IndexWatch(is_sample)
    watch.open(file, index, sums, named=named)
    offsets = index.offsets

    def lookup(number: int) -> tuple[StoredFile, Index]:
        return file, index

    for start in range(0, len(offsets), _HEADS_AT_ONCE):
        if not (watch.gaps or watch.swaps):
            return
        rows = np.arange(start, min(start + _HEADS_AT_ONCE, len(offsets)))
        records = read_rows(file, index, rows, HEADER.size)
        watch.check_ends(records, offsets.take(rows + 1, mode="clip"), lookup)
        if watch.swaps:
            watch.check_keys(records, index.keys[rows], lookup)
