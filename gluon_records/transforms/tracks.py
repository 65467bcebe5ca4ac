"""Moving boxes and points as the steps' plans move the pixels, for many images at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable, NamedTuple

import numpy as np

from ..base.types import Array
from ..images.plan import Geometry, RenderPlan
from ..native.structs import WARPS
from .program import StepContext, Transform

_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]
_NO_WARP = [1, 0, 0, 1, 0, 0]
_SLACK = 1e-3  # pixels; stored fractions and quarter turns are not exact


class Tracks(NamedTuple):
    """Rows of (xmin, ymin, xmax, ymax), and the image of each. A box out of view is NaN.

    Points are boxes without a size, and are not `clipped`.
    """

    boxes: Array
    slots: Array
    sizes: Array
    clipped: bool = True

    def apply(self, step: Transform, context: StepContext) -> Tracks:
        if not step._moves_pixels:
            return self
        plan = step._for_mask(0)._edit_plan(RenderPlan.identity(self.sizes), context.rng())
        own, tracks = plan.passes[-1], self
        if not own.operations:
            for one in plan.passes:
                tracks = tracks._moved(one.geometry.select(self.slots))
            return tracks._replace(sizes=plan.size)
        for kinds, values in own.operations:
            if (warps := WARPS.holds(kinds[self.slots, None])).any():
                warped = tracks._warped(np.where(warps, values[self.slots, :6], _NO_WARP))
                tracks = tracks._replace(boxes=np.where(warps, warped.boxes, tracks.boxes))
        return tracks

    def choose(self, choices: Array, changes: Sequence[Callable[[Tracks], Tracks]]) -> Tracks:
        boxes, sizes = self.boxes, self.sizes
        for number, change in enumerate(changes):
            if (chosen := choices == number).any():
                changed = change(self)
                boxes = np.where(chosen[self.slots, None], changed.boxes, boxes)
                sizes = np.where(chosen[:, None], changed.sizes, sizes)
        return self._replace(boxes=boxes, sizes=sizes)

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
        to_source, shift = warps[:, :4].reshape(-1, 2, 2), warps[:, None, 4:]
        half = self.sizes[self.slots, None] / 2
        source = self.boxes[:, _CORNERS] - half
        source = (source.clip(-half, half) if self.clipped else source) - shift
        corners = source @ np.linalg.inv(to_source).transpose(0, 2, 1)
        if not self.clipped:
            return self._replace(boxes=np.tile(corners[:, 0] + half[:, 0], 2))
        frame = half * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
        behind = frame @ to_source.transpose(0, 2, 1)
        covered = ((source[:, :1] <= behind) & (behind <= source[:, 2:3])).all(axis=2)
        frame[~covered] = np.nan
        outline = np.hstack([*_edges_in_view(corners, half + _SLACK), frame]).clip(-half, half)
        low, high = np.fmin.reduce(outline, axis=1), np.fmax.reduce(outline, axis=1)
        inside = _overlap(corners.min(axis=1), corners.max(axis=1), -half[:, 0], half[:, 0])
        boxes = np.hstack([low + half[:, 0], high + half[:, 0]])
        return self._replace(boxes=np.where(inside, boxes, np.nan))


def _overlap(low: Array, high: Array, start: Array, end: Array) -> Array:
    """A box that only touches the view is outside it, unless it has no width to begin with."""
    past_start = (high > start + _SLACK) | (low >= start - _SLACK)
    before_end = (low < end - _SLACK) | (high <= end + _SLACK)
    return np.logical_and.reduce(past_start & before_end & (end > start), axis=1, keepdims=True)


def _edges_in_view(corners: Array, half: Array) -> list[Array]:
    """Where each edge of the polygons enters the view and leaves it, or NaN if it misses it."""
    along = np.roll(corners, -1, axis=1) - corners
    with np.errstate(all="ignore"):
        crossings = (-half - corners) / along, (half - corners) / along
        enters = np.maximum(np.minimum(*crossings).max(axis=2, keepdims=True), 0)
        exits = np.minimum(np.maximum(*crossings).min(axis=2, keepdims=True), 1)
        return [np.where(enters <= exits, corners + at * along, np.nan) for at in (enters, exits)]
