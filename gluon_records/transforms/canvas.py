"""Steps that put an image on a larger canvas."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..base.rng import CounterRNG
from ..images.plan import RenderPlan
from .arguments import Fill, Size, interval, padding_fill, probability, size_pair
from .geometry import Padding, Resampling, Resize, below

_LARGEST_ZOOM = 1000


class RandomZoomOut(Padding):
    """Put an image at a random place on a larger canvas of its own aspect ratio, as SSD does.

    Args:
        fill: The level of the canvas, from 0 to 255, or its colour.
        side_range: The lowest and highest factor by which the canvas's edges are longer.
        p: The probability that an image gets a canvas.
    """

    _is_random = True

    def __init__(
        self, fill: Fill = 0, side_range: Sequence[float] = (1.0, 4.0), p: float = 0.5
    ) -> None:
        self._fill = padding_fill(fill)
        self._factors = interval("side_range", side_range, 1, _LARGEST_ZOOM)
        self._p = probability("p", p)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        (low, high), uniform = self._factors, rng.uniform(4)
        is_chosen = uniform[:, :1] < self._p
        factors = np.where(is_chosen, low + (high - low) * uniform[:, 1:2], 1)
        canvas = (plan.size * factors).astype(np.int64)
        corner = below(canvas - plan.size, uniform[:, 2:])
        return plan.crop(-corner, canvas, self._fill)


class Letterbox(Padding):
    """Resize an image to fit a size, and centre it on a canvas of that size, as YOLO does.

    The filter is OpenCV's bilinear one. An odd pixel of padding goes to the right or the bottom.

    Args:
        size: One number for a square, or (width, height).
        fill: The level of the canvas, from 0 to 255, or its colour.
        enlarge: Whether a smaller image is enlarged. If not, it only gets more padding.
    """

    def __init__(self, size: Size, fill: Fill = 114, enlarge: bool = True) -> None:
        self._size = size_pair(size)
        self._fill = padding_fill(fill)
        self._enlarges = bool(enlarge)
        self._resampling: Resampling = Resize(self._size)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        canvas = np.array(self._size)
        factors = (canvas / plan.size).min(axis=1, keepdims=True)
        if not self._enlarges:
            factors = np.minimum(factors, 1)
        sizes = np.maximum(np.rint(plan.size * factors).astype(np.int64), 1)
        resized = self._resampling._resize(plan, sizes, rng)
        return resized.crop(-((canvas - sizes) // 2), canvas, self._fill)

    def _for_mask(self, fill: float) -> Padding:
        return super()._for_mask(fill)._with(_resampling=self._resampling._for_mask(fill))
