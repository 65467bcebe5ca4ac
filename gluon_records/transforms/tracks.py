"""Moving boxes and points as the steps' plans move the pixels, for many images at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable, NamedTuple

import numpy as np

from ..base.types import Array
from ..images.plan import Geometry, Operation, RenderPlan
from ..native.structs import WARPS
from .course import CORNERS, SLACK, Course
from .program import StepContext, Transform

_NO_WARP = [1, 0, 0, 1, 0, 0]


class Tracks(NamedTuple):
    """Rows of (xmin, ymin, xmax, ymax), and the image of each. A box out of view is NaN.

    Points are boxes without a size, and are not `clipped`.
    """

    boxes: Array
    slots: Array
    sizes: Array
    clipped: bool = True
    course: Course | None = None  # for boxes

    @classmethod
    def of_boxes(cls, corners: Array, slots: Array, sizes: Array) -> Tracks:
        boxes = corners.astype(float)
        return cls(boxes, slots, sizes, course=Course.starting(boxes, len(sizes)))

    def apply(self, step: Transform, context: StepContext) -> Tracks:
        return step._move_boxes(self, context)

    def choose(self, choices: Array, changes: Sequence[Callable[[Tracks], Tracks]]) -> Tracks:
        boxes, sizes, course = self.boxes, self.sizes, self.course
        for number, change in enumerate(changes):
            if (chosen := choices == number).any():
                changed = change(self)
                boxes = np.where(chosen[self.slots, None], changed.boxes, boxes)
                sizes = np.where(chosen[:, None], changed.sizes, sizes)
                course = course and changed.course and changed.course.where(chosen, course)
        return self._replace(boxes=boxes, sizes=sizes, course=course)

    def following(self, step: Transform, context: StepContext) -> Tracks:
        """Return them as the step's plan moves them."""
        identity = RenderPlan.identity(self.sizes)
        tracks = self
        for one in step._for_mask(0)._edit_plan(identity, context.rng()).passes:
            only_operates = one.operations and one.geometry is identity.passes[0].geometry
            if not only_operates:
                tracks = tracks._after_geometry(one.geometry)
            for operation in one.operations:
                tracks = tracks._after_operation(operation)
        return tracks

    def without(self, dropped: Array) -> Tracks:
        """Return them with the boxes dropped for which that is true."""
        return self._replace(boxes=np.where(dropped[:, None], np.nan, self.boxes))

    def visibilities(self) -> Array:
        """Return the share of each box's area that has not been cut off."""
        assert self.course
        areas = (self.boxes[:, 2:] - self.boxes[:, :2]).prod(axis=1)
        whole = self.course.whole_areas(self.slots)
        return np.divide(areas, whole, out=np.ones(len(areas)), where=areas < whole)

    def _after_geometry(self, geometry: Geometry) -> Tracks:
        moved = self._moved(geometry.select(self.slots))
        course = self.course and self.course.moved(geometry)
        return moved._replace(sizes=geometry.size, course=course)

    def _after_operation(self, operation: Operation) -> Tracks:
        is_warped = WARPS.holds(operation.kinds[:, None])
        if not is_warped.any():
            return self
        warps = np.where(is_warped, operation.values[:, :6], _NO_WARP)
        boxes = np.where(is_warped[self.slots], self._warped(warps[self.slots]).boxes, self.boxes)
        course = self.course and self.course.warped(warps, self.sizes)
        return self._replace(boxes=boxes, course=course)

    def _moved(self, geometry: Geometry) -> Tracks:
        ends = geometry.moved(self.boxes[:, :2]), geometry.moved(self.boxes[:, 2:])
        low, high = np.minimum(*ends), np.maximum(*ends)
        if self.clipped:
            start, end = geometry.margin, geometry.margin + geometry.keep_size
            inside = _overlap(low, high, start, end)
            low, high = (np.where(inside, edge.clip(start, end), np.nan) for edge in (low, high))
        return self._replace(boxes=np.hstack([low, high]))

    def _warped(self, warps: Array) -> Tracks:
        """Each becomes the upright box around what stays in view of it."""
        is_turned = (warps[:, 1] != 0) | (warps[:, 2] != 0) | (not self.clipped)
        half = np.tile(self.sizes[self.slots] / 2, 2)
        # A warp that only scales and shifts, as YOLO's does, takes a tenth of the work.
        scales = np.where(is_turned[:, None], 1, warps[:, [0, 3, 0, 3]])
        ends = ((self.boxes - half).clip(-half, half) - warps[:, [4, 5, 4, 5]]) / scales
        low, high = np.minimum(ends[:, :2], ends[:, 2:]), np.maximum(ends[:, :2], ends[:, 2:])
        inside = _overlap(low, high, -half[:, :2], half[:, :2])
        boxes = np.where(inside, np.hstack([low, high]).clip(-half, half) + half, np.nan)
        if is_turned.any():
            turned = self._replace(boxes=self.boxes[is_turned], slots=self.slots[is_turned])
            boxes[is_turned] = turned._turned(warps[is_turned]).boxes
        return self._replace(boxes=boxes)

    def _turned(self, warps: Array) -> Tracks:
        """As `_warped`, for any warps."""
        to_source, shift = warps[:, :4].reshape(-1, 2, 2), warps[:, None, 4:]
        half = self.sizes[self.slots, None] / 2
        source = self.boxes[:, CORNERS] - half
        source = (source.clip(-half, half) if self.clipped else source) - shift
        corners = source @ np.linalg.inv(to_source).transpose(0, 2, 1)
        if not self.clipped:
            return self._replace(boxes=np.tile(corners[:, 0] + half[:, 0], 2))
        frame = half * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
        behind = frame @ to_source.transpose(0, 2, 1)
        covered = ((source[:, :1] <= behind) & (behind <= source[:, 2:3])).all(axis=2)
        frame[~covered] = np.nan
        outline = np.hstack([*_edges_in_view(corners, half + SLACK), frame]).clip(-half, half)
        low, high = np.fmin.reduce(outline, axis=1), np.fmax.reduce(outline, axis=1)
        inside = _overlap(corners.min(axis=1), corners.max(axis=1), -half[:, 0], half[:, 0])
        boxes = np.hstack([low + half[:, 0], high + half[:, 0]])
        return self._replace(boxes=np.where(inside, boxes, np.nan))


def _overlap(low: Array, high: Array, start: Array, end: Array) -> Array:
    """A box that only touches the view is outside it, unless it has no width to begin with."""
    past_start = (high > start + SLACK) | (low >= start - SLACK)
    before_end = (low < end - SLACK) | (high <= end + SLACK)
    return np.logical_and.reduce(past_start & before_end & (end > start), axis=1, keepdims=True)


def _edges_in_view(corners: Array, half: Array) -> list[Array]:
    """Where each edge of the polygons enters the view and leaves it, or NaN if it misses it."""
    along = np.roll(corners, -1, axis=1) - corners
    with np.errstate(all="ignore"):
        crossings = (-half - corners) / along, (half - corners) / along
        enters = np.maximum(np.minimum(*crossings).max(axis=2, keepdims=True), 0)
        exits = np.minimum(np.maximum(*crossings).min(axis=2, keepdims=True), 1)
        return [np.where(enters <= exits, corners + at * along, np.nan) for at in (enters, exits)]
