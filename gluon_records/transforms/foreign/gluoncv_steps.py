"""The steps that GluonCV's default transforms become."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...base.rng import CounterRNG
from ...base.types import Array, whole_number
from ...images.plan import RenderPlan
from ...native.structs import Filter
from ..arguments import probability, size_pair
from ..box_steps import CropByBoxes
from ..geometry import RandomFlipLeftRight, Resize, below
from ..program import StepContext
from ..steps import Step
from ..tensor import Cast
from ..tracks import Tracks
from .gluoncv_colour import Distortion
from .gluoncv_crop import constrained_windows, has_centre_inside

_MOST_EXPANSION = 4
_FILTERS = 5  # OpenCV's first, which have the same numbers in `Filter`
_TO_FLOATS = Cast()


class Unclipped(Step):
    """A step that cuts nothing off. GluonCV then leaves a box that strays outside as it is."""

    _moves_pixels = True

    def _move_boxes(self, tracks: Tracks, context: StepContext) -> Tracks:
        moved = tracks._replace(clipped=False).following(self, context)
        return moved._replace(clipped=tracks.clipped)


class Stretch(Unclipped, Resize):
    """Resizes to (width, height): bicubic to enlarge, and by area to shrink."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__(size, interpolation=9)


class Flip(Unclipped, RandomFlipLeftRight):
    """Mirrors left and right with the probability `p`."""

    def __init__(self, p: float) -> None:
        self._p = probability("p", p)


class ResizeWithin(Unclipped):
    """Resizes the short side to a length from `shorts`, unless the long one would pass `most`."""

    _only_rescales = True

    def __init__(self, shorts: Sequence[int], most: int) -> None:
        self._least_short = whole_number("short", shorts[0], 1)
        self._choices = whole_number("short", shorts[1], self._least_short) - self._least_short + 1
        self._most = whole_number("max_size", most, 1)
        self._is_random = self._choices > 1

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        short, long = np.sort(plan.size, axis=1).T
        scale = (self._least_short + below(self._choices, rng.uniform(1)[:, 0])) / short
        scale = np.where(np.rint(scale * long) > self._most, self._most / long, scale)
        size = np.maximum(np.rint(plan.size * scale[:, None]).astype(np.int64), 1)
        return plan.resize(size, int(Filter.BILINEAR))


class SSDAugmentation(Unclipped, CropByBoxes):
    """The training transform of SSD and YOLO3: distort, expand, crop, stretch and flip.

    Expanding and cropping are one window, which may reach outside the image. The result is float
    levels less the `mean`. The canvas has that colour, and so can be padded with exactly 0.
    """

    _needs_levels = _converts_values = True
    _distorts = True

    def __init__(self, size: tuple[int, int], mean: Sequence[float]) -> None:
        self._size, self._mean = np.array(size_pair(size)), 255 * np.array(mean, float)
        if self._mean.shape != (3,) or not np.isfinite(self._mean).all():
            raise ValueError(f"mean must be three numbers, not {mean!r}")

    def _for_mask(self, fill: float) -> SSDAugmentation:
        return self._with(_distorts=False)

    def _windows(self, tracks: Tracks, rng: CounterRNG) -> Array:
        own = CounterRNG(rng.bits(1)[:, 0], 0)  # the later numbers of `rng` are for `_draws`
        is_expanded, ratio = own.uniform(1) < 0.5, 1 + (_MOST_EXPANSION - 1) * own.uniform(1)
        canvas = np.where(is_expanded, below(tracks.sizes, ratio), tracks.sizes)
        offsets = below(canvas - tracks.sizes + 1, own.uniform(2))
        boxes = tracks.boxes + np.tile(offsets, 2)[tracks.slots]
        windows = constrained_windows(boxes, tracks.slots, canvas, own)
        windows[:, :2] -= offsets
        return windows

    def _draws(self, rng: CounterRNG) -> tuple[Distortion, Array, Array]:
        """Return the distortion, and each image's filter and whether it is flipped."""
        _, filters, flips = rng.uniform(3).T
        return Distortion.drawn(rng), below(_FILTERS, filters), flips < 0.5

    def _move_boxes(self, tracks: Tracks, context: StepContext) -> Tracks:
        """Where the window keeps no box it is the whole canvas, and GluonCV leaves them all."""
        kept = has_centre_inside(tracks.boxes, self._drawn[tracks.slots])
        is_cropped = np.isin(tracks.slots, tracks.slots[kept])
        moved = super()._move_boxes(tracks.without(is_cropped & ~kept), context)
        clipped = moved.boxes.clip(0, np.tile(self._size, 2))
        return moved._replace(boxes=np.where(is_cropped[:, None], clipped, moved.boxes))

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        distortion, filters, flips = self._draws(rng)
        corner, size = self._drawn[:, :2], self._drawn[:, 2:]
        if self._distorts:
            # Only the part of the image that the window shows is decoded and distorted.
            start = corner.clip(0, plan.size - 1)
            end = (corner + size).clip(start + 1, plan.size)
            plan = plan.crop(start, end - start).convert(_TO_FLOATS)
            plan, corner = plan.operate(*distortion.operations(less=self._mean)), corner - start
        plan = plan.crop(corner, size, 0).resize(self._size, filters)
        return plan.mirror(flips[:, None] & np.array([True, False]))
