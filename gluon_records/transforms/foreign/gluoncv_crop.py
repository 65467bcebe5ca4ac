"""GluonCV's `random_crop_with_constraints`, for many images at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...base.rng import CounterRNG
from ...base.types import Array
from ..geometry import below

_LEAST_IOUS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_TRIALS = 50
_LEAST_SCALE, _MOST_ASPECT = 0.3, 2


class Pairs(NamedTuple):
    """Each of some groups of windows, with each box of the group's image, which must have one.

    A pair has the number of its group and the row of its box. A group's pairs begin at `starts`.
    """

    groups: Array
    rows: Array
    starts: Array

    @classmethod
    def of(cls, images: Array, slots: Array) -> Pairs:
        """`images` has each group's image, and `slots` each box's, in rising order."""
        firsts = slots.searchsorted(images)
        counts = slots.searchsorted(images, "right") - firsts
        groups, starts = np.arange(len(images)).repeat(counts), counts.cumsum() - counts
        return cls(groups, np.arange(len(groups)) + (firsts - starts)[groups], starts)

    def any(self, holds: Array) -> Array:
        """Return for each group whether something holds for one of its pairs."""
        return np.logical_or.reduceat(holds, self.starts) if len(self.starts) else holds


# These take boxes of (xmin, ymin, xmax, ymax), and windows of (x, y, width, height).


def box_areas(boxes: Array) -> Array:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def shared_areas(boxes: Array, windows: Array) -> Array:
    """Return the area of each box that lies in its window."""
    xmin, ymin, xmax, ymax = np.moveaxis(boxes, -1, 0)
    x, y, width, height = np.moveaxis(windows, -1, 0)
    across = np.minimum(xmax, x + width) - np.maximum(xmin, x)
    down = np.minimum(ymax, y + height) - np.maximum(ymin, y)
    return np.maximum(across, 0) * np.maximum(down, 0)


def has_centre_inside(boxes: Array, windows: Array) -> Array:
    """Return whether each box has an area, and its centre in its window."""
    low, high = boxes[..., :2], boxes[..., 2:]
    centre = (low + high) / 2 - windows[..., :2]
    inside = (low < high) & (centre >= 0) & (centre < windows[..., 2:])
    return inside[..., 0] & inside[..., 1]


def _trials(sizes: Array, rng: CounterRNG, count: int) -> Array:
    """Return that many random windows for each image, as (images, count, 4)."""
    scale = _LEAST_SCALE + (1 - _LEAST_SCALE) * rng.uniform(count)
    narrowest = np.maximum(1 / _MOST_ASPECT, scale**2)
    stretch = np.sqrt(narrowest + (1 / narrowest - narrowest) * rng.uniform(count))
    image_width, image_height = sizes.T[..., None]
    width = np.maximum(below(image_width, scale * stretch), 1)
    height = np.maximum(below(image_height, scale / stretch), 1)
    x = below(image_width - width, rng.uniform(count))
    y = below(image_height - height, rng.uniform(count))
    return np.stack([x, y, width, height], axis=-1)


def _may_be_met(boxes: Array, slots: Array, sizes: Array) -> Array:
    """Return (images, IoUs): false where a box is too small to reach that IoU with any window."""
    smallest_box = np.full(len(sizes), np.inf)
    np.minimum.at(smallest_box, slots, box_areas(boxes))
    rounding = np.sqrt(_MOST_ASPECT)  # the most that whole pixels take from a side, in effect
    smallest_window = np.maximum(sizes * _LEAST_SCALE - rounding, 0).prod(axis=1)
    is_large_enough = smallest_box[:, None] >= smallest_window[:, None] * _LEAST_IOUS
    return is_large_enough & np.isfinite(smallest_box)[:, None]


def _constrained(boxes: Array, slots: Array, sizes: Array, rng: CounterRNG) -> Array:
    """Return (images, IoUs, 4): the first trial in which every box has that IoU, or else zeros."""
    seeds = rng.bits(len(_LEAST_IOUS))
    windows = np.zeros((*seeds.shape, 4), np.int64)
    images, levels = np.nonzero(_may_be_met(boxes, slots, sizes))
    trials = _trials(sizes[images], CounterRNG(seeds[images, levels], 0), _TRIALS)
    pairs = Pairs.of(images, slots)
    own_boxes, own_trials = boxes[pairs.rows, None], trials[pairs.groups]
    shared = shared_areas(own_boxes, own_trials)
    union = box_areas(own_boxes) + own_trials[..., 2] * own_trials[..., 3] - shared
    passes = ~pairs.any(shared < union * _LEAST_IOUS[levels[pairs.groups], None])
    first = trials[np.arange(len(trials)), passes.argmax(axis=1)]
    windows[images, levels] = first * passes.any(axis=1, keepdims=True)
    return windows


def constrained_windows(boxes: Array, slots: Array, sizes: Array, rng: CounterRNG) -> Array:
    """Return a window of (x, y, width, height) for each image.

    The candidates are the whole image, any window, and one for each least IoU. It is one of those
    that keep a box, or the whole image if none does. An image without boxes gets any window.
    """
    whole = np.hstack([np.zeros_like(sizes), sizes])[:, None]
    any_window = _trials(sizes, rng, 1)
    candidates = np.hstack([whole, any_window, _constrained(boxes, slots, sizes, rng)])
    rows, columns = np.nonzero(has_centre_inside(boxes[:, None], candidates[slots]))
    keeps_a_box = np.zeros(candidates.shape[:2], bool)
    keeps_a_box[slots[rows], columns] = True
    has_no_boxes = np.bincount(slots, minlength=len(sizes)) == 0
    keeps_a_box[has_no_boxes, 1] = True
    lots = np.where(keeps_a_box, rng.uniform(candidates.shape[1]), -1)
    return candidates[np.arange(len(sizes)), lots.argmax(axis=1)]
