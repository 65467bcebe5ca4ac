"""Steps with torchvision's meaning, where that is not the meaning of a public step of ours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base.rng import CounterRNG
from ...base.types import Array
from ...images.plan import CannotPlan, RenderPlan
from ...native.structs import Op
from ..colour import in_random_order
from ..geometry import Padding, RandomResizedCrop, Resampling, below
from ..steps import Step

Pair = tuple[int, int]


class Resize(Resampling):
    """To `size`; or else to `short` on the short edge, and at most `longest` on the other."""

    _only_rescales = True

    def __init__(
        self, size: Pair | None, short: int | None, longest: int | None, interpolation: int
    ) -> None:
        super().__init__(1, False)
        self._size, self._short, self._longest = size, short, longest
        self._filters = (interpolation,)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        size = np.array(self._size) if self._size else plan.size
        if self._short:
            size = size * self._short // size.min(axis=1, keepdims=True)
        if self._longest:
            long = size.max(axis=1, keepdims=True)
            size = np.where(
                long > self._longest * bool(self._short), size * self._longest // long, size
            )
        if (size < 1).any():
            raise CannotPlan("Resize's max_size leaves this image no pixel. Choose a larger one.")
        return self._resize(plan, size, rng)


class ResizedCrop(RandomResizedCrop):
    def _fallback(self, image: Array) -> tuple[Array, Array]:
        """The largest central box whose ratio is in range."""
        (width, height), narrow, wide = image.T, min(self._ratio), max(self._ratio)
        across = np.where(width / height > wide, np.rint(height * wide), width)
        down = np.where(width / height < narrow, np.rint(width / narrow), height)
        box = np.maximum(np.stack([across, down], axis=1).astype(np.int64), 1)
        return (image - box) // 2, box


class CenterCrop(Padding):
    def __init__(self, size: Pair) -> None:
        self._size = size

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        slack = plan.size - self._size
        corner = np.where(slack < 0, -(-slack // 2), np.rint(slack / 2).astype(np.int64))
        return plan.crop(corner, np.array(self._size), self._fill)


class PadAndCrop(Padding):
    """Pads (left, top) and (right, bottom), and then cuts out `size`, if given, at random."""

    _is_random = True
    _colour: tuple[int, ...] | None = None  # of the padding, in the place of one level

    def __init__(
        self, padding: Sequence[int], fill: int, size: Pair | None = None, grows: bool = False
    ) -> None:
        self._padding, self._fill, self._size, self._grows = tuple(padding), fill, size, grows

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        before = np.array(self._padding[:2])
        padded = plan.size + before + self._padding[2:]
        size = np.array(self._size) if self._size else padded
        slack = padded - size
        if not self._grows and (slack < 0).any():
            raise CannotPlan(
                "RandomCrop's {} x {} pixels do not fit an image of {} x {}. Put Resize before it, "
                "or give it pad_if_needed=True.".format(*size, *padded[slack.min(axis=1).argmin()])
            )
        corner = np.minimum(slack, 0) + below(np.abs(slack) + 1, rng.uniform(2))
        return plan.crop(corner - before, size, self._colour or self._fill)

    def _for_mask(self, fill: float) -> Padding:
        return super()._for_mask(fill)._with(_colour=None)


class CropOrPad(Padding):
    """Pads an image to `size`, at the right and the bottom. If it `crops`, a larger one is cut."""

    def __init__(self, size: Pair, fill: Any, crops: bool) -> None:
        self._size, self._fill, self._crops = size, fill, crops
        self._is_random = crops

    def _window(self, images: Array, uniform: Array) -> tuple[Array, Array]:
        """Return the corners and the sizes. One draw places a window along both axes."""
        if not self._crops:
            return np.zeros_like(images), np.maximum(images, self._size)
        slack = np.maximum(images - self._size, 0)
        return below(slack.astype(uniform.dtype), uniform), np.broadcast_to(
            self._size, images.shape
        )

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.crop(*self._window(plan.size, rng.uniform(1)), self._fill)


class ColorJitter(Step):
    _is_random = True

    def __init__(self, ranges: dict[Op, Sequence[float]]) -> None:
        self._ranges = ranges

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        kinds = np.array(list(self._ranges), np.int64)
        low, high = np.array(list(self._ranges.values())).reshape(-1, 2).T
        values = low + (high - low) * rng.uniform(len(kinds))
        values = np.where(kinds == Op.PILLOW_HUE, np.trunc(values * 255) % 256, values)
        return in_random_order(plan, kinds, np.where(kinds == Op.HUE, values % 1 * 6, values), rng)


class SetLayout(Step):
    """Between a Pillow image and a tensor of its levels, of which only the layout shows."""

    def __init__(self, planar: bool) -> None:
        self._planar = planar

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan._replace(planar=self._planar)
