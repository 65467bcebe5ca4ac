"""Giving each image the one of some sizes that is nearest to its own aspect ratio."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array
from ..images.plan import RenderPlan
from .arguments import Size, size_pair
from .geometry import Resampling

Buckets = tuple[tuple[int, int], ...]  # each (width, height), from the tallest to the widest


def checked_buckets(buckets: Iterable[Size]) -> Buckets:
    """Return the user's buckets, sorted, so that their order does not matter."""
    listed = list(buckets) if isinstance(buckets, Iterable) else []
    if not listed or any(np.shape(bucket) != (2,) for bucket in listed):
        raise ValueError(
            "buckets must be a list of (width, height), such as [(512, 512), (576, 448)], not "
            f"{buckets!r:.80}"
        )
    by_ratio: dict[Fraction, tuple[int, int]] = {}
    for bucket in map(size_pair, listed):
        earlier = by_ratio.setdefault(Fraction(*bucket), bucket)
        if earlier != bucket:
            raise ValueError(
                f"the buckets {earlier} and {bucket} have one aspect ratio, so one of them would "
                "get no image. Leave it out."
            )
    return tuple(by_ratio[ratio] for ratio in sorted(by_ratio))


def nearest_buckets(sizes: Array, buckets: Buckets) -> Array:
    """Return the number of the bucket that crops least of each (width, height)."""
    # Without logarithms, whose last bit may depend on the processor and on the array's length.
    ratios = np.array([width / height for width, height in buckets])
    borders = np.sqrt(ratios[:-1] * ratios[1:])
    return borders.searchsorted(sizes[:, 0] / sizes[:, 1])


class ResizeToBucket(Resampling):
    """Resize an image to cover the bucket of the nearest aspect ratio, and cut out the centre.

    `samplers.AspectBuckets` with the same buckets makes batches whose images get the same one.

    Args:
        buckets: The (width, height) of each.
        interpolation: The filter, as for `Resize`.
        antialias: As for `Resize`.
    """

    def __init__(
        self, buckets: Iterable[Size], interpolation: Any = 1, *, antialias: bool = False
    ) -> None:
        self._buckets = checked_buckets(buckets)
        super().__init__(interpolation, antialias)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        buckets = np.array(self._buckets, np.int64)[nearest_buckets(plan.size, self._buckets)]
        factors = (buckets / plan.size).max(axis=1, keepdims=True)
        covering = np.rint(plan.size * factors).astype(np.int64)
        return self._resize(plan, covering, rng).crop((covering - buckets) // 2, buckets)
