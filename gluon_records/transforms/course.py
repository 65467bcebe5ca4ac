"""The way that each image has come through some steps, as one matrix and the limits of its view."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..base.types import Array
from ..images.plan import Geometry

SLACK = 1e-3  # pixels; stored fractions and quarter turns are not exact
CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]  # of a box, from (xmin, ymin, xmax, ymax)

Pairs = tuple[tuple[int, int], ...]


def scalings(scales: Array, shifts: Array) -> Array:
    """Return a 2 x 3 matrix for each row of (x, y) `scales` and `shifts`."""
    matrices = np.zeros((len(scales), 2, 3))
    matrices[:, 0, 0], matrices[:, 1, 1] = scales.T
    matrices[:, :, 2] = shifts
    return matrices


def identities(count: int) -> Array:
    return scalings(np.ones((count, 2)), np.zeros(2))


def chained(first: Array, second: Array) -> Array:
    """Return the matrices that do as `first` and then `second` do. Each is (n, rows, 3)."""
    both = second[:, :, :2] @ first
    both[:, :, 2] += second[:, :, 2]
    return both


def inverses(matrices: Array) -> Array:
    linear = np.linalg.inv(matrices[:, :, :2])
    return np.concatenate([linear, -linear @ matrices[:, :, 2:]], axis=2)


def mapped(points: Array, matrices: Array) -> Array:
    """Return where (n, points, 2) go, each row by its own matrix."""
    return points @ matrices[:, :, :2].transpose(0, 2, 1) + matrices[:, None, :, 2]


def limits_of(start: Array, end: Array) -> Array:
    """Return the four limits of each rectangle from (x, y) `start` to `end`."""
    ones = np.ones(end.shape)
    return np.concatenate([scalings(ones, -start), scalings(-ones, end)], axis=1)


class Course(NamedTuple):
    """Every geometric step is an affine map that cuts off what leaves a rectangle.

    Attributes:
        whole_boxes: The boxes before the steps.
        matrices: For each image, the 2 x 3 matrix from its pixels before the steps to those after.
        limits: For each image, rows of (a, b, c). A point (x, y) from before the steps is still in
            view if a x + b y + c >= 0 for them all.
        swaps: For each flip, whether it has mirrored each image, and the keypoints that it swaps.
    """

    whole_boxes: Array
    matrices: Array
    limits: Array
    swaps: tuple[tuple[Array, Pairs], ...] = ()

    @classmethod
    def starting(cls, boxes: Array, image_count: int) -> Course:
        return cls(boxes, identities(image_count), np.empty((image_count, 0, 3)))

    def _then(self, matrices: Array, start: Array, end: Array) -> Course:
        both = chained(self.matrices, matrices)
        limits = np.concatenate([self.limits, chained(both, limits_of(start, end))], axis=1)
        return self._replace(matrices=both, limits=limits)

    def moved(self, geometry: Geometry) -> Course:
        signs = np.where(geometry.source_flip != geometry.flip, -1, 1)
        scales = signs * geometry.scaled_size / geometry.source_size
        matrices = scalings(scales, geometry.moved(np.zeros(scales.shape)))
        return self._then(matrices, geometry.margin, geometry.margin + geometry.keep_size)

    def warped(self, warps: Array, sizes: Array) -> Course:
        """`warps` are an operation's first six values, which lead back to the source's centre."""
        back = np.concatenate([warps[:, :4].reshape(-1, 2, 2), warps[:, 4:, None]], axis=2)
        ones = np.ones(sizes.shape)
        centred = chained(scalings(ones, -sizes / 2), inverses(back.astype(float)))
        return self._then(chained(centred, scalings(ones, sizes / 2)), 0 * sizes, sizes)

    def swapping(self, mirrored: Array, pairs: Pairs) -> Course:
        return self._replace(swaps=(*self.swaps, (mirrored, pairs)))

    def where(self, chosen: Array, other: Course) -> Course:
        """Return this course for the `chosen` images, and `other` for the rest."""
        count = max(self.limits.shape[1], other.limits.shape[1])
        limits = np.zeros((len(chosen), count, 3))  # a row of zeros limits nothing
        limits[chosen, : self.limits.shape[1]] = self.limits[chosen]
        limits[~chosen, : other.limits.shape[1]] = other.limits[~chosen]
        swaps = [(mirrored & chosen, pairs) for mirrored, pairs in self.swaps]
        swaps += [(mirrored & ~chosen, pairs) for mirrored, pairs in other.swaps]
        matrices = np.where(chosen[:, None, None], self.matrices, other.matrices)
        return Course(self.whole_boxes, matrices, limits, tuple(swaps))

    def whole_areas(self, slots: Array) -> Array:
        """Return the area that each box would have now, had nothing been cut off."""
        corners = mapped(self.whole_boxes[:, CORNERS], self.matrices[slots])
        return np.ptp(corners, axis=1).prod(axis=1)

    def sees(self, points: Array, slots: Array) -> Array:
        """Whether each of (n, points, 2) from before the steps is in view in its row's image."""
        return mapped(points, self.limits[slots]).min(axis=2, initial=0) >= -SLACK
