"""All that was annotated in one image, as the stored field `objects` keeps it."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..base.types import Array

FIELD_NAME = "objects"
IMAGE_ID = "image_id"  # the field of an image whose id is not its record's key
NO_ID = -(2**63)
LARGEST_NUMBER = 1e18  # so that the product of two is still a float32

OBJECT = np.dtype(
    [
        ("id", "<i8"),  # the annotation's own, or NO_ID
        ("box", "<f8", 4),  # xmin, ymin, xmax, ymax
        ("area", "<f8"),  # as annotated, or else of the outline, or else of the box
        ("class", "<i4"),  # as in the detection label
        ("is_crowd", "<u4"),
        ("polygon_count", "<u4"),
        ("run_count", "<u4"),  # an object has polygons, or run lengths, or neither
    ]
)
# The size, the matrix, and the numbers of objects, polygons, points, runs and keypoints an object.
_HEAD = struct.Struct("<2I6d5I4x")
_CROWDS_FIRST = "has an annotation whose crowds do not come last"


class Annotation(NamedTuple):
    """Every coordinate is as it was annotated, whether or not `pack` resized or turned the image.

    Attributes:
        size: The (width, height) of the image that was annotated.
        to_image: The 2 x 3 matrix from its pixels to fractions of the stored image.
        objects: An `OBJECT` for each. Those of the detection label come first, in its order, and
            then the crowds, which the label leaves out.
        polygon_sizes: The number of points of each polygon, for one object after another.
        points: Their (x, y), for one polygon after another.
        runs: The run lengths, for one object after another. As COCO's, they go down each column in
            turn, start with a run outside the object, and add up to the image's pixels.
        keypoints: (objects, points, 3), with COCO's visibility last. Without any, points is 0.
    """

    size: tuple[int, int]
    to_image: Array
    objects: Array
    polygon_sizes: Array
    points: Array
    runs: Array
    keypoints: Array

    def encoded(self) -> bytes:
        counts = map(len, (self.objects, self.polygon_sizes, self.points, self.runs))
        matrix = self.to_image.ravel().tolist()
        parts = (
            _HEAD.pack(*self.size, *matrix, *counts, self.keypoints.shape[1]),
            self.objects.astype(OBJECT).tobytes(),
            self.polygon_sizes.astype("<u4").tobytes(),
            self.points.astype("<f4").tobytes(),
            self.runs.astype("<u4").tobytes(),
            self.keypoints.astype("<f4").tobytes(),
        )
        return b"".join(parts)

    @classmethod
    def decoded(cls, data: bytes) -> Annotation:
        """Return read-only views of `data`. Only their sizes are checked; see `problem`."""
        width, height, *matrix, count, polygons, points, runs, joints = _HEAD.unpack_from(data)
        start = _HEAD.size + count * OBJECT.itemsize
        points_end = polygons + 2 * points
        runs_end = points_end + runs
        if len(data) != start + 4 * (runs_end + 3 * count * joints):
            raise ValueError("the objects do not fill their field")
        whole, real = np.frombuffer(data, "<u4", -1, start), np.frombuffer(data, "<f4", -1, start)
        return cls(
            (width, height),
            np.array(matrix).reshape(2, 3),
            np.frombuffer(data, OBJECT, count, _HEAD.size),
            whole[:polygons],
            real[polygons:points_end].reshape(points, 2),
            whole[points_end:runs_end],
            real[runs_end:].reshape(count, joints, 3),
        )

    def in_image(self, points: Array) -> Array:
        """Return where annotated points, with (x, y) last, lie in fractions of the stored image."""
        return points @ self.to_image[:, :2].T + self.to_image[:, 2]

    def boxes_in_image(self) -> Array:
        """Return the objects' boxes in fractions of the stored image, and clipped to it."""
        corners = self.in_image(self.objects["box"].reshape(-1, 2, 2))
        return np.sort(corners, axis=1).reshape(-1, 4).clip(0, 1)

    def count_problem(self, label_count: int) -> str | None:
        """What is wrong if it does not start with as many objects as the record's label has."""
        is_crowd = self.objects["is_crowd"].tolist()
        if is_crowd.count(0) != label_count:
            return (
                f"has {label_count:,} objects in its label, and {is_crowd.count(0):,} in its "
                "annotation"
            )
        return _CROWDS_FIRST if any(is_crowd[:label_count]) else None

    def outline_problem(self) -> str | None:
        """What is wrong with the polygons and runs, as the end of a sentence about the record."""
        polygon_counts, run_counts = self.objects["polygon_count"], self.objects["run_count"]
        promised = sum(polygon_counts.tolist()), sum(self.polygon_sizes.tolist())
        if promised != (len(self.polygon_sizes), len(self.points)):
            return "has polygons that do not fit its objects"
        if not are_usable(self.points):
            return "has a polygon with a point that is not finite, or is absurdly large"
        if sum(run_counts.tolist()) != len(self.runs):
            return "has run lengths that do not fit its objects"
        if len(self.runs):
            own = run_counts[run_counts > 0].astype(np.int64)
            totals = np.add.reduceat(self.runs.astype(np.int64), own.cumsum() - own)
            if any(total != self.size[0] * self.size[1] for total in totals.tolist()):
                return "has run lengths that do not add up to the size of its image"
        return None

    def problem(self) -> str | None:
        """What is wrong with any of it, as the end of a sentence about the record."""
        objects = self.objects
        numbers = self.to_image, objects["box"], objects["area"], self.keypoints
        if not all(map(are_usable, numbers)):
            return "has an annotation with a number that is not finite, or is absurdly large"
        if min(self.size) < 1 or not np.linalg.det(self.to_image[:, :2]):
            return "has an annotation of an image without pixels"
        if (np.diff(objects["is_crowd"].astype(np.int64)) < 0).any():
            return _CROWDS_FIRST
        return self.outline_problem()


def are_usable(numbers: Array) -> bool:
    """Whether all are finite, and small enough to compute with."""
    return bool(np.abs(numbers).max(initial=0) <= LARGEST_NUMBER)


def annotation_in(fields: Mapping[str, Any]) -> Annotation | None:
    """Return the annotation among a record's fields. A user's own field may have its name."""
    value = fields.get(FIELD_NAME)
    return value if isinstance(value, Annotation) else None
