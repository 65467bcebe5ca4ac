"""Objects' outlines, and the masks that are made from them.

A pixel belongs to a polygon if its centre does, and to an object if it belongs to any of its
polygons. Run lengths become rectangles, so that they are moved and drawn as polygons are.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import native
from ..base.types import Array

_RECTANGLE = [[0, 1], [2, 1], [2, 3], [0, 3]]  # its corners, from (xmin, ymin, xmax, ymax)


class Outlines(NamedTuple):
    """Those of some objects. The points never change: moving an object changes its matrix.

    Attributes:
        points: float32 (x, y), for one polygon after another.
        polygon_starts: Each polygon's first point, and at the end the number of points.
        spans: Each object's first polygon, and the one after its last.
        matrices: For each object, the 2 x 3 matrix from its points to its image's pixels.
    """

    points: Array
    polygon_starts: Array
    spans: Array
    matrices: Array

    @classmethod
    def of(
        cls, points: Array, polygon_sizes: Array, polygon_counts: Array, matrices: Array
    ) -> Outlines:
        """Return them from the points of each polygon, and the polygons of each object."""
        starts = np.append(0, polygon_sizes.cumsum(dtype=np.int64))
        ends = polygon_counts.cumsum(dtype=np.int64)
        spans = np.stack([ends - polygon_counts, ends], axis=1)
        return cls(np.ascontiguousarray(points, np.float32), starts, spans, matrices)

    def select(self, objects: Array | slice) -> Outlines:
        return self._replace(spans=self.spans[objects], matrices=self.matrices[objects])


def rectangles_of_runs(runs: Array, height: int) -> Array:
    """Return the corners, as (rectangles, 4, 2), of what COCO's run lengths cover."""
    edges = runs.cumsum(dtype=np.int64)
    starts, ends = edges[: len(edges) - 1 : 2], edges[1::2]
    (left, top), (right, bottom) = np.divmod(starts, height), np.divmod(ends, height)
    stays = left == right  # in one column
    zero, full = np.zeros_like(top), np.full_like(top, height)
    # A run has the rest of its first column, any whole columns, and the start of its last.
    boxes = np.concatenate(
        [
            np.stack([left, top, left + 1, np.where(stays, bottom, height)], axis=1),
            np.stack([left + 1, zero, right, full], axis=1),
            np.stack([right, zero, right + 1, np.where(stays, 0, bottom)], axis=1),
        ]
    )
    return boxes[(boxes[:, :2] < boxes[:, 2:]).all(axis=1)][:, _RECTANGLE]


def rectangles_of_mask(mask: Array) -> Array:
    """Return the corners, as (rectangles, 4, 2), of the runs in each row of a boolean mask."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    boxes = np.stack([columns[::2], rows[::2], columns[1::2], rows[::2] + 1], axis=1)
    return boxes[:, _RECTANGLE]


def rasterise(outlines: Outlines, limits: Array, masks: Array) -> None:
    """Fill `masks`, uint8 of (objects, height, width), with ones and zeros.

    A pixel is in view, and can be 1, if a x + b y + c >= 0 for each row (a, b, c) of `limits`.
    """
    if not len(masks):
        return
    if native.core:
        arrays = tuple(map(np.ascontiguousarray, outlines))
        native.core.rasterise(arrays, np.ascontiguousarray(limits), masks[..., None])
    else:
        rasterise_in_numpy(outlines, limits, masks)


def rasterise_in_numpy(outlines: Outlines, limits: Array, masks: Array) -> None:
    """Do as `rasterise` does. This defines the result, which the extension gives bit for bit."""
    _, height, width = masks.shape
    firsts, ends = _rows_in_view(limits, width, height)
    for mask, (first, end), matrix in zip(masks, outlines.spans.tolist(), outlines.matrices):
        starts = outlines.polygon_starts[first : end + 1]
        x, y = outlines.points[starts[0] : starts[-1]].astype(float).T
        moved = matrix[:, :1] * x + matrix[:, 1:2] * y + matrix[:, 2:]
        rows, columns = _crossings(moved[0], moved[1], starts - starts[0], width, height)
        columns = np.minimum(np.maximum(columns, firsts[rows]), ends[rows])
        # Each pair of crossings covers the pixels between them once more.
        changes = np.zeros((height, width + 1), np.int32)
        np.add.at(changes, (rows[::2], columns[::2]), 1)
        np.add.at(changes, (rows[1::2], columns[1::2]), -1)
        mask[...] = changes.cumsum(axis=1, dtype=np.int32)[:, :-1] > 0


def _first_pixels_from(positions: Array, size: int) -> Array:
    """For each, the first of `size` pixels whose centre is not before it."""
    return np.ceil(positions - 0.5).clip(0, size).astype(np.int64)


def _rows_in_view(limits: Array, width: int, height: int) -> tuple[Array, Array]:
    """Return each row's first pixel in view, and the one after its last."""
    firsts, ends = np.zeros(height, np.int64), np.full(height, width, np.int64)
    for a, b, c in limits.tolist():
        rest = b * (np.arange(height) + 0.5) + c
        if a > 0:
            firsts = np.maximum(firsts, _first_pixels_from(-rest / a, width))
        elif a < 0:
            ends = np.minimum(ends, _first_pixels_from(-rest / a, width))
        else:
            ends[rest < 0] = 0
    return firsts, ends


def _crossings(x: Array, y: Array, starts: Array, width: int, height: int) -> tuple[Array, Array]:
    """Return where the edges cross the middles of rows, sorted by polygon, row and column."""
    sizes = np.diff(starts)
    following = np.arange(1, len(x) + 1)
    following[starts[1:][sizes > 0] - 1] = starts[:-1][sizes > 0]
    corner_rows = _first_pixels_from(y, height)
    top = np.minimum(corner_rows, corner_rows[following])
    counts = np.abs(corner_rows - corner_rows[following])
    edges = np.arange(len(x)).repeat(counts)
    rows = np.arange(len(edges)) + (top + counts - counts.cumsum())[edges]
    slopes = (x[following] - x)[edges] / (y[following] - y)[edges]
    columns = _first_pixels_from(x[edges] + (rows + 0.5 - y[edges]) * slopes, width)
    order = np.lexsort((columns, rows, np.arange(len(sizes)).repeat(sizes)[edges]))
    return rows[order], columns[order]
