"""Steps that warp an image, and keep its size."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array
from ..images.plan import Operation, RenderPlan
from ..native.structs import Op
from .arguments import Fill, fill_levels, interval, number, warp_kind
from .steps import Step


class Warping(Step):
    _moves_pixels = _invents_pixels = True
    _kinds: tuple[Op, ...]  # one, or several to draw from
    _mask_kind = Op.AFFINE_NEAREST
    _fill: tuple[float, ...] = (0, 0, 0)

    def _warp(self, to_source: Array, shift: Array) -> Operation:
        """A result's pixel at p from the centre comes from `to_source @ p + shift`."""
        values = np.empty((len(shift), 9))
        values[:, :4], values[:, 4:6], values[:, 6:] = to_source.reshape(-1, 4), shift, self._fill
        return Operation.of(self._kinds[0], values)

    def _for_mask(self, fill: float) -> Warping:
        return self._with(_kinds=(self._mask_kind,), _fill=(fill,) * 3)


def _angles(name: str, degrees: Any, most: float) -> tuple[float, float]:
    if isinstance(degrees, numbers.Real):
        return -number(name, degrees, 0, most), float(degrees)
    return interval(name, degrees, -most, most)


class RandomAffine(Warping):
    """Rotate, shear, scale and shift at random, as torchvision's does. The size stays.

    Args:
        degrees: The largest turn either way, or the (lowest, highest), clockwise.
        translate: The largest shift (across, down), in fractions of the image. It is rounded to
            whole pixels.
        scale: The (lowest, highest) enlargement.
        shear: In degrees: the largest along x, or its (lowest, highest), or those and then the
            two along y.
        interpolation: "nearest", "bilinear" or "bicubic"; Pillow's constant or code for one; or
            torchvision's InterpolationMode.
        fill: The value of the pixels from outside the image: one, or one for each channel.
        center: The (x, y) that stays in place, in pixels. By default the image's centre.
    """

    _is_random = True

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: Any = "nearest",
        fill: Fill = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        for name, pair in [("translate", translate), ("center", center)]:
            if pair is not None and not (np.shape(pair) == (2,) and np.isfinite(pair).all()):
                raise ValueError(f"{name} must be two numbers, (x, y), not {pair!r}")
        shifts = (0, 0) if translate is None else translate
        shears: Any = 0 if shear is None else shear
        shears = (shears[:2], shears[2:]) if np.shape(shears) == (4,) else (shears, 0)
        self._ranges = (
            _angles("degrees", degrees, 1e6),
            *((-number("translate", most, 0, 1), float(most)) for most in shifts),
            interval("scale", (1, 1) if scale is None else scale, 1e-6, 1e6),
            *(_angles("shear", one, 360) for one in shears),
        )
        self._center = None if center is None else tuple(map(float, center))
        self._kinds, self._fill = (warp_kind(interpolation),), fill_levels(fill)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        low, high = np.array(self._ranges).T
        drawn = low + (high - low) * rng.uniform(len(low))
        turn, along_x, along_y = np.radians(drawn[:, [0, 4, 5]].T)
        # The inverse of a rotation after a shear along y after one along x.
        cos, sin = np.cos(turn).round(15), np.sin(turn).round(15)
        slope_x, slope_y = np.tan(along_x), np.tan(along_y)
        lower = np.array([slope_y * cos - sin, slope_y * sin + cos])
        to_source = np.array([np.array([cos, sin]) + slope_x * lower, lower]) / drawn[:, 3]
        pivot = np.zeros(2) if self._center is None else self._center - plan.size / 2
        moved = pivot + np.rint(drawn[:, 1:3] * plan.size)
        to_source = to_source.transpose(2, 0, 1)
        return plan.operate(self._warp(to_source, pivot - (to_source @ moved[..., None])[..., 0]))
