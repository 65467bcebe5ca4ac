"""Finding the boxes that cannot be right, in a file whose labels have the detection layout."""

from __future__ import annotations

from array import array

import numpy as np

from ..base.types import Array
from ..fields.boxes import Boxes, parse_boxes
from ..records.header import HEADER
from ..records.salvage import Whole

# Real boxes stray past an edge, and those of partly hidden objects by a good deal.
_MOST_OUTSIDE = 0.5
_BYTES_AT_ONCE = 1 << 18  # of labels; NumPy's overhead outweighs the work on a few
_NO_LAYOUT = "has a label without the detection layout, which most of the others have"


def _problems(boxes: Boxes, extents: Array) -> dict[int, str]:
    """Each slot's first bad box. `extents` is each box's image size, in the box's own unit."""
    with np.errstate(invalid="ignore"):
        corners = boxes.rows[:, :4].astype(float) / np.tile(extents, 2)
    starts, ends = corners[:, :2], corners[:, 2:]
    outside = (starts < -_MOST_OUTSIDE) | (ends > 1 + _MOST_OUTSIDE) | (starts >= 1) | (ends <= 0)
    faults = {
        "not finite": ~np.isfinite(boxes.rows[:, :5]).all(axis=1),
        "reversed": (starts > ends).any(axis=1),
        "empty": (starts == ends).any(axis=1),
        "far outside the image": outside.any(axis=1),
    }
    rows = np.flatnonzero(np.any(list(faults.values()), axis=0))
    problems = {}
    for slot, first, count in zip(*np.unique(boxes.slots[rows], True, return_counts=True)):
        box = boxes.rows[rows[first]]
        fault = next(name for name, found in faults.items() if found[rows[first]])
        problems[int(slot)] = (
            "has a box that is {}: class {:g}, from ({:g}, {:g}) to ({:g}, {:g})".format(
                fault, box[4], *box[:4]
            )
            + f"; {count - 1:,} more of its boxes cannot be right either" * int(count > 1)
        )
    return problems


class BoxCheck:
    """Collects a file's labels, since only all of them tell if they are boxes, and in what unit."""

    def __init__(self) -> None:
        self._others = array("q")  # the offsets of records without the layout
        self._with_layout = self._with_boxes = self._beyond_fractions = 0
        self._as_fractions: dict[int, str] = {}
        self._as_pixels: dict[int, str] = {}
        self._waiting: list[tuple[int, bytes, tuple[int, int]]] = []  # offset, label and size
        self._waiting_bytes = 0

    def add(self, records: list[Whole], sizes: list[tuple[int, int]]) -> None:
        for (offset, _, payload), size in zip(records, sizes):
            end = HEADER.size + 4 * HEADER.unpack_from(payload)[0]
            self._waiting.append((offset, payload[HEADER.size : end], size))
            self._waiting_bytes += end
        if self._waiting_bytes > _BYTES_AT_ONCE:
            self._check_waiting()

    def _check_waiting(self) -> None:
        if not self._waiting:
            return
        offsets, labels, sizes = zip(*self._waiting)
        self._waiting, self._waiting_bytes = [], 0
        counts = np.array(list(map(len, labels))) // 4
        if counts.max(initial=0) < 2:
            self._others.extend(offsets)
            return
        with np.errstate(invalid="ignore"):
            values = np.frombuffer(b"".join(labels), "<f4")
            boxes, refused = parse_boxes(values, counts.cumsum() - counts, counts)
        boxed = set(boxes.slots.tolist())
        others = refused.keys() - boxed
        self._others.extend(offsets[slot] for slot in others)
        self._with_layout += len(offsets) - len(others)
        if not boxed:
            return
        self._with_boxes += len(boxed)
        self._beyond_fractions += len(np.unique(boxes.slots[(boxes.rows[:, :4] > 2).any(axis=1)]))
        for found, extents in [
            (self._as_fractions, np.ones((len(boxes.slots), 2))),
            (self._as_pixels, np.array(sizes)[boxes.slots]),
        ]:
            found.update({offsets[slot]: why for slot, why in _problems(boxes, extents).items()})

    @property
    def is_detection(self) -> bool:
        self._check_waiting()
        return self._with_boxes > 0 and self._with_layout > len(self._others)

    @property
    def in_pixels(self) -> bool:
        """Whether the boxes are in pixels, which GluonCV reads with `coord_normalized=False`."""
        self._check_waiting()
        return self._beyond_fractions > max(1, 0.9 * self._with_boxes)

    def problems(self) -> dict[int, str]:
        """What is wrong with each bad record, by its offset."""
        found = self._as_pixels if self.in_pixels else self._as_fractions
        return {**dict.fromkeys(self._others, _NO_LAYOUT), **found}
