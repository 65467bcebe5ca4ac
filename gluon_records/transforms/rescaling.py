"""torchvision's steps that resize an image to a random size, and keep its aspect ratio."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array, whole_number
from ..images.plan import RenderPlan
from .arguments import Size, interval, size_pair, torchvision_filter
from .geometry import Resampling, below

_LARGEST_SCALE = 1000


class Rescaling(Resampling):
    """Resizes each image to the size that `_sizes` draws for it."""

    _is_random = _only_rescales = True

    def __init__(self, interpolation: Any, antialias: bool) -> None:
        super().__init__(1, False)
        self._filters = (torchvision_filter(interpolation, antialias),)

    def _sizes(self, images: Array, uniform: Array) -> Array:
        """Return each image's new (width, height), from its own and a column of draws."""
        raise NotImplementedError

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        sizes = self._sizes(plan.size, rng.uniform(1))
        return self._resize(plan, np.maximum(sizes.astype(np.int64), 1), rng)


class RandomShortestSize(Rescaling):
    """Resize an image so that its short edge has one of some lengths. Sizes are rounded down.

    Args:
        min_size: The length of the short edge, or a list of lengths to choose from.
        max_size: The most that the long edge may have. An image is made smaller to keep to it.
        interpolation: "nearest", "bilinear" or "bicubic", or Pillow's code for one.
        antialias: Use Pillow's filter, which widens when shrinking.
    """

    def __init__(
        self,
        min_size: int | Sequence[int],
        max_size: int | None = None,
        interpolation: Any = "bilinear",
        antialias: bool = True,
    ) -> None:
        self._shorts = tuple(whole_number("min_size", one, 1) for one in np.ravel(min_size))
        if not self._shorts:
            raise ValueError("min_size must have at least one length")
        self._longest = None if max_size is None else whole_number("max_size", max_size, 1)
        super().__init__(interpolation, antialias)

    def _sizes(self, images: Array, uniform: Array) -> Array:
        shorts = np.array(self._shorts)[below(len(self._shorts), uniform)]
        factors = shorts / images.min(axis=1, keepdims=True)
        if self._longest:
            factors = np.minimum(factors, self._longest / images.max(axis=1, keepdims=True))
        return images * factors


class ScaleJitter(Rescaling):
    """Resize an image to fit a size, and then by a random factor. Sizes are rounded down.

    Args:
        target_size: One number for a square, or (width, height).
        scale_range: The lowest and highest factor.
        interpolation: "nearest", "bilinear" or "bicubic", or Pillow's code for one.
        antialias: Use Pillow's filter, which widens when shrinking.
    """

    def __init__(
        self,
        target_size: Size,
        scale_range: Sequence[float] = (0.1, 2.0),
        interpolation: Any = "bilinear",
        antialias: bool = True,
    ) -> None:
        self._target = size_pair(target_size)
        self._scales = interval("scale_range", scale_range, 0, _LARGEST_SCALE)
        super().__init__(interpolation, antialias)

    def _sizes(self, images: Array, uniform: Array) -> Array:
        low, high = self._scales
        fitting = (self._target / images).min(axis=1, keepdims=True)
        # torchvision works in float32, which decides a size that is all but a whole number.
        scales = (low + (high - low) * uniform).astype(np.float32)
        return images.astype(np.float32) * (fitting.astype(np.float32) * scales)


class RandomResize(Rescaling):
    """Resize an image so that its short edge has a random length. The long one is rounded down.

    Args:
        min_size: The least length.
        max_size: The length is drawn from below this one, unless both are equal.
        interpolation: "nearest", "bilinear" or "bicubic", or Pillow's code for one.
        antialias: Use Pillow's filter, which widens when shrinking.
    """

    def __init__(
        self, min_size: int, max_size: int, interpolation: Any = "bilinear", antialias: bool = True
    ) -> None:
        self._least = whole_number("min_size", min_size, 1)
        self._limit = whole_number("max_size", max_size, self._least)
        super().__init__(interpolation, antialias)

    def _sizes(self, images: Array, uniform: Array) -> Array:
        shorts = self._least + below(self._limit - self._least, uniform)
        return images * shorts // images.min(axis=1, keepdims=True)
