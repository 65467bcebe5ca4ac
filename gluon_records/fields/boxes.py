"""The field of bounding boxes, and GluonCV's layout in which they are stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.types import Allocator, Array
from ..transforms.tracks import Tracks
from .field import Field, Movement, Tiles

Problems = dict[int, str]


class Boxes(NamedTuple):
    """Rows of (xmin, ymin, xmax, ymax, class, extras), in the order of their images' `slots`.

    Image i has only the first `widths[i]` columns.
    """

    rows: Array
    slots: Array
    widths: Array

    def of(self, slot: int) -> Array:
        first, end = self.slots.searchsorted([slot, slot + 1])
        return self.rows[first:end, : self.widths[slot]].copy()


class BoxesField(Field):
    """Its column is `Boxes`, and a sample's value is an array with a row for each object.

    A batch is padded with rows of -1, as GluonCV pads. It has at least one row for each sample,
    since MXNet has no empty arrays.
    """

    name = plural = "boxes"
    follows_image = has_boxes = True

    def moved(self, column: Boxes, movement: Movement) -> Boxes:
        """Boxes that leave the view are dropped."""
        corners = movement.boxes(column.rows[:, :4], column.slots)
        in_view = ~np.isnan(corners[:, 0])
        rows = column.rows.astype(np.result_type(column.rows, np.float32))
        rows[:, :4] = corners
        return Boxes(rows.compress(in_view, axis=0), column.slots[in_view], column.widths)

    def tracks(self, column: Boxes, sizes: Array) -> Tracks:
        return Tracks.of_boxes(column.rows[:, :4], column.slots, sizes)

    def tiled(self, column: Boxes, tiles: Tiles) -> Boxes:
        """An object lacks the extra values that only others on its canvas have. Those are -1."""
        rows = column.rows.copy()
        rows[:, :4] = tiles.boxes(rows[:, :4], column.slots)
        rows[np.arange(rows.shape[1]) >= column.widths[column.slots, None]] = -1
        widths = np.zeros(len(tiles.sizes), np.int64)
        np.maximum.at(widths, tiles.canvases, column.widths)
        return Boxes(rows, tiles.canvases[column.slots], widths)

    def value_at(self, column: Boxes, slot: int) -> Array:
        return column.of(slot)

    def column_of(self, value: Any, size: Array) -> Boxes:
        (rows,) = super().column_of(value, size)
        if rows.ndim != 2 or rows.shape[1] < 4:
            raise ValueError(f"boxes must have the shape (n, 4 or more), not {rows.shape}")
        return Boxes(rows, np.zeros(len(rows), np.int64), np.array(rows.shape[1:]))

    def select(self, column: Boxes, slots: slice) -> Boxes:
        own = slice(*column.slots.searchsorted([slots.start, slots.stop]))
        return Boxes(column.rows[own], column.slots[own] - slots.start, column.widths[slots])

    def is_stackable(self, column: Boxes) -> bool:
        return bool((column.widths == column.widths[0]).all())

    def stacked(self, column: Boxes, empty: Allocator) -> Array:
        positions = np.arange(len(column.slots)) - column.slots.searchsorted(column.slots)
        shape = len(column.widths), positions.max(initial=0) + 1, column.rows.shape[1]
        padded = np.full(shape, -1, np.result_type(column.rows, np.int8))
        padded[column.slots, positions] = column.rows
        return padded

    def ready_to_stack(self, arrays: list[Array], values: Sequence[Any]) -> list[Array]:
        if any(array.ndim != 2 for array in arrays):  # the user's code has made something else
            return arrays
        most_rows = max(1, *map(len, arrays))
        usual_width = next((one.shape[1] for one in arrays if len(one)), arrays[0].shape[1])
        padded = []
        for one in arrays:
            width = one.shape[1] if len(one) else usual_width
            padded.append(np.full((most_rows, width), -1, np.result_type(one, np.int8)))
            padded[-1][: len(one), : one.shape[1]] = one[:, :width]
        return padded

    def shape_remedy(self) -> str:
        return "Give every object the same number of values"


def _layout_problems(counts: Array, headers: Array, widths: Array) -> Problems:
    """Of labels with `counts` values, that start with A = `headers` and B = `widths`."""
    with np.errstate(invalid="ignore", divide="ignore"):
        possible = (headers >= 2) & (headers <= counts) & (widths >= 5) & (widths < 1000)
        possible &= (headers % 1 == 0) & (widths % 1 == 0)
        faulty = np.flatnonzero(~possible | ((counts - headers) % widths != 0))
    problems = {}
    for slot in faulty.tolist():
        count, a, b = counts[slot], headers[slot], widths[slot]
        problems[slot] = (
            "is a single number"
            if count < 2
            else f"has {count - a:g} values after its header, no multiple of B={b:g}"
            if possible[slot]
            else f"has {count:,} values, and starts with A={a:g}, B={b:g}"
        )
    return problems


def _object_problems(boxes: Boxes, *, are_fractions: bool) -> Problems:
    """Real fractions stray a little outside 0 to 1."""
    columns = np.ascontiguousarray(boxes.rows[:, :5].T)
    has_its_unit = ((columns[:4] >= -1) & (columns[:4] <= 2)) | (not are_fractions)
    problems: Problems = {}
    for valid, problem in [
        (np.isfinite(columns), "is not finite"),
        (has_its_unit, "is not in fractions of the image"),
        (columns[:2] <= columns[2:4], "ends before it starts"),
    ]:
        for row in np.flatnonzero(~valid.all(axis=0)).tolist():
            values = ", ".join(f"{value:g}" for value in boxes.rows[row, [4, 0, 1, 2, 3]])
            problems.setdefault(
                int(boxes.slots[row]), f"holds an object ({values}) whose box {problem}"
            )
    return problems


def parse_boxes(
    values: Array,
    starts: Array,
    counts: Array,
    *,
    keeps_filler: bool = False,
    are_fractions: bool = True,
) -> tuple[Boxes, Problems]:
    """Label i is `counts[i]` of `values`, from `starts[i]`. Boxes keep their stored unit."""
    headers, widths = (values.take(starts + i, mode="clip").astype(float) for i in (0, 1))
    problems = _layout_problems(counts, headers, widths)
    faulty = list(problems)
    headers[faulty], widths[faulty] = counts[faulty], 5
    headers, widths = headers.astype(np.int64), widths.astype(np.int64)
    objects = (counts - headers) // widths
    slots = np.arange(len(counts)).repeat(objects)
    firsts = (starts + headers)[slots] + (
        np.arange(len(slots)) - slots.searchsorted(slots)
    ) * widths[slots]
    real = ~(values[firsts] < 0) | keeps_filler  # GluonCV's filler has a negative class
    columns = [1, 2, 3, 4, 0, *range(5, widths.max())]
    boxes = Boxes(values.take(firsts[real, None] + columns, mode="clip"), slots[real], widths)
    return boxes, {**_object_problems(boxes, are_fractions=are_fractions), **problems}


def look_like_boxes(labels: list[Array]) -> bool:
    """Whether all have the detection layout, and some hold objects."""
    if not labels or min(map(len, labels)) < 2:
        return False
    counts, headers, widths = np.array([(len(label), *label[:2]) for label in labels], float).T
    return not _layout_problems(counts, headers, widths) and bool((counts > headers).any())
