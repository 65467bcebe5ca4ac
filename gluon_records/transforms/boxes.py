"""Moving boxes and points as the steps move the pixels, for a run of images at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.draws import Draws
from ..base.types import Array
from ..images.plan import Plan
from .rotation import Rotation
from .steps import RandomApply
from .targets import is_geometric

_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]
_SLACK = 1e-3  # pixels; stored fractions and quarter turns are not exact


class Tracks(NamedTuple):
    """Rows of (xmin, ymin, xmax, ymax), and the image of each. A box out of view is NaN.

    Points are boxes without a size, and are not `clipped`.
    """

    boxes: Array
    slots: Array
    sizes: Array
    clipped: bool = True

    def through(self, steps: Sequence[Any], number: int, streams: Array) -> Tracks:
        tracks = self
        for own_number, step in enumerate(steps, number):
            if isinstance(step, RandomApply):
                chosen, own_streams = step._choose(streams, own_number)
                changed = tracks.through(step._steps if chosen.any() else (), 0, own_streams)
                tracks = tracks._replace(
                    boxes=np.where(chosen[self.slots, None], changed.boxes, tracks.boxes),
                    sizes=np.where(chosen[:, None], changed.sizes, tracks.sizes),
                )
            elif isinstance(step, Rotation):
                tracks = tracks._turned(step._to_source(tracks.sizes, Draws(streams, own_number)))
            elif is_geometric(step):
                plan = step._edit(Plan.identity(tracks.sizes), Draws(streams, own_number))
                tracks = tracks._planned(plan)
        return tracks

    def _planned(self, plan: Plan) -> Tracks:
        ends = plan.moved(self.boxes[:, :2], self.slots), plan.moved(self.boxes[:, 2:], self.slots)
        low, high = np.minimum(*ends), np.maximum(*ends)
        if self.clipped:
            start, end = plan.margin[self.slots], (plan.margin + plan.keep_size)[self.slots]
            inside = _overlap(low, high, start, end)
            low, high = (np.where(inside, edge.clip(start, end), np.nan) for edge in (low, high))
        return self._replace(boxes=np.hstack([low, high]), sizes=plan.size)

    def _turned(self, to_source: Array) -> Tracks:
        """Each becomes the upright box around what stays in view of it."""
        half, to_source = self.sizes[self.slots, None] / 2, to_source[self.slots]
        source = self.boxes[:, _CORNERS] - half
        source = source.clip(-half, half) if self.clipped else source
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


def moved_boxes(
    labels: Sequence[Array], sizes: Array, steps: Sequence[Any], number: int, streams: Array
) -> list[Array]:
    """Each of `labels` is (objects, 5 or more), with the box first."""
    counts = [len(label) for label in labels]
    boxes = np.concatenate([label[:, :4] for label in labels]).astype(float)
    slots = np.arange(len(labels)).repeat(counts)
    boxes = Tracks(boxes, slots, sizes).through(steps, number, streams).boxes
    in_view = ~np.isnan(boxes[:, 0])
    moved, first = [], 0
    for label, count in zip(labels, counts):
        own = slice(first, first + count)
        moved.append(label.astype(np.result_type(label, np.float32))[in_view[own]])
        moved[-1][:, :4], first = boxes[own][in_view[own]], first + count
    return moved
