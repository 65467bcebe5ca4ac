"""What a source says of its objects beyond their classes and boxes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...base.types import Array
from ...records.annotation import NO_ID, OBJECT, Annotation
from .outlines import Polygons, Runs

UNKNOWN_SIZE = (0, 0)
_NO_MATRIX = np.zeros((2, 3))
_NO_POINTS, _NO_RUNS = np.zeros((0, 2), np.float32), np.zeros(0, np.uint32)


class Details(NamedTuple):
    """The rest of one object."""

    is_crowd: bool = False
    id: int = NO_ID
    area: float = math.nan  # where the source does not give it
    outline: Polygons | Runs | None = None
    keypoints: Array | None = None  # (points, 3)


def draft_of(
    objects: Sequence[Sequence[float]], details: Sequence[Details], keypoint_count: int
) -> Annotation:
    """Return an image's annotation in the source's units, for `stored_objects` to complete.

    An object is its class and its corners. The size is that of the run lengths, or `UNKNOWN_SIZE`.
    """
    rows, points, runs = [], [_NO_POINTS], [_NO_RUNS]
    polygon_sizes: list[int] = []
    keypoints = np.zeros((len(objects), keypoint_count, 3), np.float32)
    size = UNKNOWN_SIZE
    for row, (one, rest) in enumerate(zip(objects, details)):
        outline, polygon_count, run_count = rest.outline, 0, 0
        if isinstance(outline, Polygons):
            polygon_count = len(outline.sizes)
            polygon_sizes += outline.sizes
            points.append(outline.points)
        elif isinstance(outline, Runs):
            size, run_count = outline.size, len(outline.lengths)
            runs.append(outline.lengths)
        if rest.keypoints is not None:
            keypoints[row, : len(rest.keypoints)] = rest.keypoints
        rows.append((rest.id, one[1:5], rest.area, one[0], rest.is_crowd, polygon_count, run_count))
    return Annotation(
        size,
        _NO_MATRIX,
        np.array(rows, OBJECT),
        np.array(polygon_sizes, np.uint32),
        np.concatenate(points),
        np.concatenate(runs),
        keypoints,
    )
