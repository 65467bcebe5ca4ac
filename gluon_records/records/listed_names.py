"""File names from the .lst that a .rec was packed from.

Nothing ties the two together, and a list that is made again numbers other images alike. So it is
believed only if it has just the file's keys, in the file's order, with the records' labels.
"""

from __future__ import annotations

import re
from array import array

import numpy as np

from ..base.text import verbatim_lines
from ..base.types import Array
from ..storage.interface import StoredFile
from .checks import spread
from .header import HEADER
from .index import Index
from .reader import read_rows

_SAMPLES, _LABELS, _HEADS_AT_ONCE = 16, 8, 1 << 13
_NUMBER = re.compile(r"[-+]?([0-9.]+([eE][-+]?[0-9]+)?|nan|inf)")


class UnusableNames(Exception):
    """The message completes a sentence that starts with the file of names."""


def _fields(line: str, position: int) -> tuple[int, list[float], str]:
    """The key, the first labels and the path."""
    first, *cells = (cell.strip() for cell in line.split("\t"))
    if not _NUMBER.fullmatch(cells[0]):
        # InsightFace's lines have a flag, the path and the label, and its keys count from 1.
        return position + 1, [float(cells[1])], cells[0]
    if _NUMBER.fullmatch(cells[-1]):
        raise ValueError("no path follows the labels")
    return int(first), list(map(float, cells[:-1][:_LABELS])), cells[-1]


class ListedNames:
    def __init__(self, stored: StoredFile, file: StoredFile, index: Index) -> None:
        self.stored, self._file, self._index = stored, file, index
        self._lines: list[str] = []
        keys, classes = array("q"), array("f")
        try:
            for line in filter(None, map(str.strip, verbatim_lines(stored.read(0, stored.size)))):
                key, labels, _ = _fields(line, len(keys))
                keys.append(key)
                classes.append(labels[0])
                self._lines.append(line)
        except (ValueError, IndexError, OverflowError):
            raise UnusableNames(
                "does not have an id, labels and a path on every line, with tabs between"
            ) from None
        order = np.argsort(index.offsets)
        if index.keys.dtype.kind != "i" or not np.array_equal(index.keys[order], keys):
            raise UnusableNames("does not list just its keys, in their order")
        self._positions = np.argsort(order)  # the line of each row
        self._by_key = np.argsort(index.keys)
        self._classes = np.array(classes)[self._positions]
        self._check(spread(len(order), _SAMPLES))

    def _listed(self, row: int) -> tuple[int, list[float], str]:
        position = int(self._positions[row])
        return _fields(self._lines[position], position)

    def _check(self, rows: Array) -> None:
        """Compare these records' labels and ids with their lines. Unreadable ones are skipped."""
        for at in range(0, len(rows), _HEADS_AT_ONCE):
            chunk = rows[at : at + _HEADS_AT_ONCE]
            records = read_rows(self._file, self._index, chunk, HEADER.size + 4 * _LABELS)
            for slot, row in enumerate(chunk.tolist()):
                if slot not in records.errors and not self._fits(row, records.payload(slot)):
                    raise UnusableNames(f"gives record {self._index.key(row)} another label or id")

    def _fits(self, row: int, payload: Array) -> bool:
        key, listed, _ = self._listed(row)
        if len(payload) < HEADER.size:
            return False
        count, label, header_id, _ = HEADER.unpack_from(payload.data)
        count = min(count, len(listed), (len(payload) - HEADER.size) // 4)
        stored = payload[HEADER.size :][: 4 * count].view("<f4") if count else array("f", [label])
        return header_id == key and stored.tobytes() == array("f", listed[: count or 1]).tobytes()

    def _class_edges(self, rows: Array) -> Array:
        """The rows at the edges of these rows' classes, which move if a class changes its size."""
        classes = self._classes[self._by_key]
        asked = np.isin(classes, self._classes[rows])
        steps = np.flatnonzero((classes[1:] != classes[:-1]) & (asked[1:] | asked[:-1]))
        steps = steps[spread(len(steps), 2 * len(rows))]
        return self._by_key[np.concatenate([steps, steps + 1])]

    def of(self, rows: Array) -> list[str | None]:
        self._check(np.union1d(rows, self._class_edges(rows)))
        return self.as_listed(rows)

    def as_listed(self, rows: Array) -> list[str | None]:
        """Without a look at these rows' records."""
        return [self._listed(row)[2] for row in rows.tolist()]
