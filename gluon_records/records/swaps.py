"""Noticing lines of an index that have exchanged their offsets, by the records' header ids.

An id that differs from its key proves nothing, since merged files repeat their ids. So the lines
have to form a circle, in which each one's record has the next one's key for its id.
"""

from __future__ import annotations

import numpy as np

from ..base.caching import cached_property
from ..base.types import Array
from ..errors import RecordError
from ..storage.interface import StoredFile
from .checks import spread
from .header import HEADER, header_id
from .index import Index, ascends, rebuild
from .reader import read_rows

_SAMPLE = 16
_PATIENCE = 64  # after so many reads that showed no circle, a file's ids are taken to be its own


def may_be_swapped(index: Index) -> bool:
    """An index that counts its records in the file's order, as rec2idx.py's does, is not."""
    return index.keys.dtype.kind == "i" and not (ascends(index.keys) and ascends(index.offsets))


def _mostly_equal(keys: Array, ids: Array) -> bool:
    return bool(2 * np.count_nonzero((keys == ids) & (ids >= 0)) > len(keys))


def swapped_rows(index: Index, ids: Array) -> Array:
    """All rows that lie on a circle. `ids` has each row's header id, or -1."""
    if not may_be_swapped(index) or not _mostly_equal(index.keys, ids):
        return np.empty(0, np.int64)
    rows = np.flatnonzero((ids != index.keys) & (ids >= 0))
    rows = rows[np.argsort(index.keys[rows])]
    keys, nowhere = index.keys[rows], len(rows)
    places = keys[:-1].searchsorted(ids[rows])
    following = np.append(np.where(keys[places] == ids[rows], places, nowhere), nowhere)
    for _ in range(nowhere.bit_length()):  # after as many steps as rows, only circles are left
        following = following[following]
    return np.sort(rows[np.unique(following)[:-1]])


class SwapCheck:
    """Judges the keys whose records have another id. Once `applies` is False, it never raises."""

    def __init__(self, file: StoredFile, index: Index) -> None:
        self._file, self._index, self._reads_left = file, index, _PATIENCE
        self.applies = index.keys.dtype.kind == "i"

    def _ids(self, rows: Array) -> Array:
        records = read_rows(self._file, self._index, rows, HEADER.size)
        heads = (records.payload(slot)[: HEADER.size].tobytes() for slot in range(len(rows)))
        return np.array(list(map(header_id, heads, records.lengths.tolist())), np.int64)

    @cached_property
    def _ids_are_keys(self) -> bool:
        rows = spread(len(self._index.keys), _SAMPLE)
        return may_be_swapped(self._index) and _mostly_equal(
            self._index.keys[rows], self._ids(rows)
        )

    def _circle(self, key: int) -> list[int]:
        """The ids that lead from a key back to it, or none if they do not."""
        ids: list[int] = []
        while self._reads_left > 0:
            self._reads_left -= 1
            rows = np.flatnonzero(self._index.keys == (ids[-1] if ids else key))
            found = int(self._ids(rows)[0]) if len(rows) else -1
            if found == key:
                return ids
            if found < 0 or found in ids:
                break
            ids.append(found)
        return []

    def check(self, key: int) -> None:
        self.applies = self.applies and self._reads_left > 0 and self._ids_are_keys
        if self.applies and (ids := self._circle(key)):
            self._reads_left = _PATIENCE  # so that every later read of them is refused too
            path, offset = self._file.path, int(self._index.offsets[self._index.keys == key][0])
            raise RecordError(
                f"{path}: record {key} (byte {offset:,}) has the header id {ids[0]}, so lines of "
                "the index have swapped their offsets.\n"
                f"Copy the index again, or {rebuild(path)}",
                path,
                key,
                offset,
            )

    def check_disorder(self) -> None:
        """Check some of the lines whose offsets are out of order, as swapped ones mostly are."""
        keys, offsets = self._index.keys, self._index.offsets
        falls = np.flatnonzero(offsets[1:] < offsets[:-1])
        if len(falls):
            falls = falls[spread(len(falls), _SAMPLE // 2)]
            rows = np.concatenate([falls, falls + 1])
            for key in keys[rows][self._ids(rows) != keys[rows]].tolist():
                self.check(key)
