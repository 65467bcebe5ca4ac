"""The stretches of a file that no line of its index accounts for."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..base.types import Array
from ..storage.interface import StoredFile
from .framing import FRAME_SIZE, record_end
from .index import Index, ascends
from .reader import RecordBatch, read_rows


class Span(NamedTuple):
    """From the end of a record to the start of the next listed one, which it may also overlap."""

    start: int
    end: int


def plain_ends(offsets: Array, lengths: Array) -> Array:
    """Where records end, unless they are stored in several parts."""
    return offsets + (lengths + (FRAME_SIZE + 3) & ~3)


def readable(records: RecordBatch, slots: Array) -> Array:
    """Those of `slots` whose records could be read."""
    return slots[~np.isin(slots, list(records.errors))] if records.errors else slots


class Coverage:
    """Where the listed records of one file start, whether or not they are samples."""

    def __init__(self, file: StoredFile, index: Index) -> None:
        self._file, self._index = file, index
        columns = (one for one in (index.offsets, index.others) if one is not None and len(one))
        self._starts = [one if ascends(one) else np.sort(one) for one in columns]

    def has_sample_at(self, offset: int) -> bool:
        starts = self._starts[0]
        return bool(starts[starts[:-1].searchsorted(offset)] == offset)

    def _following(self, offsets: Array) -> Array:
        """The start of the next listed record after each offset, or else the file's end."""
        following = np.full(len(offsets), self._file.size, np.int64)
        for starts in self._starts:
            candidates = starts.take(starts.searchsorted(offsets, "right"), mode="clip")
            np.minimum(following, candidates, out=following, where=candidates > offsets)
        return following

    def gaps_after(self, offsets: Array, ends: Array) -> Iterator[Span]:
        """The gaps that follow these whole records, which seem to end at `ends`."""
        following = self._following(offsets)
        for slot in np.flatnonzero(ends != following).tolist():
            # Unlike a record's length, its end allows for the frames between its parts.
            end = record_end(self._file, int(offsets[slot]))
            if end != following[slot]:
                yield Span(end, int(following[slot]))

    def gaps_after_rows(self, rows: Array) -> Iterator[Span]:
        """The same for rows of the index, whose frames are read. Damaged ones are passed over."""
        records = read_rows(self._file, self._index, rows, 0)
        slots = readable(records, np.arange(len(rows)))
        offsets = self._index.offsets[rows[slots]]
        return self.gaps_after(offsets, plain_ends(offsets, records.lengths[slots]))
