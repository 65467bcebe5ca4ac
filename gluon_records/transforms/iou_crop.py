"""SSD's crop, which has to overlap one of the image's boxes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array, whole_number
from .arguments import number
from .box_steps import CropByBoxes
from .tracks import Tracks

_OPTIONS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
# torchvision draws for ever. With its options, one image in five million needs more than this.
_MOST_ROUNDS = 100


class RandomIoUCrop(CropByBoxes):
    """Cut out a random window that overlaps a box, and drop the objects centred outside it.

    It draws a threshold, and takes the first random window whose IoU with a box that is centred
    inside it reaches that. If none does, it draws another threshold. An image stays whole if it
    has no boxes, or if 100 thresholds have failed.

    Args:
        min_scale: The least share of the image's width, and of its height, that a window has.
        max_scale: The greatest share.
        min_aspect_ratio: The window's lowest width over height.
        max_aspect_ratio: Its highest.
        sampler_options: The thresholds to draw from. One of 1 or more leaves the image whole. By
            default they are 0, 0.1, 0.3, 0.5, 0.7, 0.9 and 1.
        trials: How many windows are tried for a threshold.
    """

    _is_random = True

    def __init__(
        self,
        min_scale: float = 0.3,
        max_scale: float = 1.0,
        min_aspect_ratio: float = 0.5,
        max_aspect_ratio: float = 2.0,
        sampler_options: Sequence[float] | None = None,
        trials: int = 40,
    ) -> None:
        self._min_scale = number("min_scale", min_scale, 0, 1)
        self._max_scale = number("max_scale", max_scale, min_scale, 1)
        self._narrowest = number("min_aspect_ratio", min_aspect_ratio, 0, np.inf)
        self._widest = number("max_aspect_ratio", max_aspect_ratio, min_aspect_ratio, np.inf)
        options = _OPTIONS if sampler_options is None else sampler_options
        self._options = tuple(number("each of sampler_options", one, 0, np.inf) for one in options)
        if not self._options:
            raise ValueError("sampler_options must have at least one threshold")
        self._trials = whole_number("trials", trials, 1)

    def _windows(self, tracks: Tracks, rng: CounterRNG) -> Array:
        windows = np.hstack([np.zeros_like(tracks.sizes), tracks.sizes])
        # Each round draws for fewer images, so each image needs a seed of its own.
        seeds = rng.bits(1)[:, 0]
        rounds = np.array(self._options)[
            (rng.uniform(_MOST_ROUNDS) * len(self._options)).astype(int)
        ]
        in_view = ~np.isnan(tracks.boxes[:, 0])
        boxes, slots = tracks.boxes[in_view], tracks.slots[in_view]
        best_ious = self._best_possible_ious(boxes, tracks.sizes[slots])
        is_open = np.ones(len(windows), bool)
        for round_number, thresholds in enumerate(rounds.T):
            is_open &= thresholds < 1
            is_waiting = is_open[slots]
            if not is_waiting.any():
                break
            may_serve = is_waiting & (best_ious >= thresholds[slots])
            if not may_serve.any():
                continue
            images, firsts, owners = np.unique(
                slots[may_serve], return_index=True, return_inverse=True
            )
            tried = self._tried(tracks.sizes[images], CounterRNG(seeds[images], round_number))
            serves = _overlaps(boxes[may_serve], tried[:, owners], thresholds[images[owners]])
            is_good = np.logical_or.reduceat(serves, firsts) & self._has_good_shape(tried)
            found = np.flatnonzero(is_good.any(axis=1))
            windows[images[found]] = tried[:, found, is_good[found].argmax(axis=1)].T
            is_open[images[found]] = False
        return windows

    def _keeps(self, boxes: Array, windows: Array) -> Array:
        return _has_centre_inside(boxes.T, windows.T)

    def _best_possible_ious(self, boxes: Array, sizes: Array) -> Array:
        """Return a bound for each box. It rules most boxes out, as they are small for a window."""
        edges = np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
        least_edges = np.maximum(np.floor(sizes * self._min_scale), 1)
        shares = np.minimum(edges / least_edges, 1)
        return shares[:, 0] * shares[:, 1]

    def _tried(self, sizes: Array, rng: CounterRNG) -> Array:
        """Return the x, y, width and height of random windows, as (4, images, trials)."""
        uniform = rng.uniform(4 * self._trials).reshape(len(sizes), 4, -1).swapaxes(0, 1)
        image = sizes.T[..., None]
        scales = self._min_scale + (self._max_scale - self._min_scale) * uniform[:2]
        edges = np.floor(image * scales)
        return np.concatenate([np.floor((image - edges) * uniform[2:]), edges])

    def _has_good_shape(self, windows: Array) -> Array:
        ratios = windows[2] / np.maximum(windows[3], 1)
        return (self._narrowest <= ratios) & (ratios <= self._widest)


def _has_centre_inside(boxes: Array, windows: Array) -> Array:
    """The first axis has the corners of `boxes`, and the x, y, width and height of `windows`."""
    offsets = (boxes[:2] + boxes[2:]) / 2 - windows[:2]
    inside = (offsets > 0) & (offsets < windows[2:])
    return inside[0] & inside[1]


def _overlaps(boxes: Array, windows: Array, thresholds: Array) -> Array:
    """Return whether each box is centred in each of its own windows, and reaches its IoU there."""
    corners = boxes.T[..., None]
    edges = corners[2:] - corners[:2]
    ends = np.minimum(corners[2:], windows[:2] + windows[2:])
    shared_edges = ends - np.maximum(corners[:2], windows[:2])
    shared = shared_edges[0] * shared_edges[1]
    union = edges[0] * edges[1] + windows[2] * windows[3] - shared
    return _has_centre_inside(corners, windows) & (shared >= thresholds[:, None] * union)
