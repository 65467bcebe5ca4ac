"""The colour changes of detectors' recipes: SSD's and YOLO's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array
from ..images.hsv import HUES
from ..images.plan import Operation, RenderPlan
from ..native.structs import Op
from .arguments import interval, number, probability
from .steps import Step

_MOST_FACTOR = 1000
_MOST_HSV_GAIN = 100


def _permutation(rng: CounterRNG, chosen: Array | bool = True) -> Operation:
    return Operation.of(Op.PERMUTE, np.argsort(rng.uniform(3), axis=1), chosen)


class RandomChannelPermutation(Step):
    """Puts the three channels in a random order."""

    _is_random = True

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.operate(_permutation(rng))


class RandomPhotometricDistort(Step):
    """Distort colours as SSD's recipe does, with torchvision's arguments. It needs 8-bit images.

    Brightness, contrast, saturation and hue change in that order, but for half of the images the
    contrast comes last. Then the channels are put in a random order.

    Args:
        brightness: The (lowest, highest) factor of every level.
        contrast: The same for the distance from the image's mean grey.
        saturation: The same for each pixel's distance from its own grey.
        hue: The (lowest, highest) turn, as a share of a full one, from -0.5 to 0.5.
        p: The probability of each of the five changes.
    """

    _is_random = _needs_levels = True
    _hue_kind = Op.PILLOW_HUE  # torchvision turns the hue of a tensor as `Op.HUE` does

    def __init__(
        self,
        brightness: Sequence[float] = (0.875, 1.125),
        contrast: Sequence[float] = (0.5, 1.5),
        saturation: Sequence[float] = (0.5, 1.5),
        hue: Sequence[float] = (-0.05, 0.05),
        p: float = 0.5,
    ) -> None:
        self._ranges = (
            interval("brightness", brightness, 0, _MOST_FACTOR),
            interval("contrast", contrast, 0, _MOST_FACTOR),
            interval("saturation", saturation, 0, _MOST_FACTOR),
            interval("hue", hue, -0.5, 0.5),
        )
        self._p = probability("p", p)

    def _hue_values(self, turns: Array) -> Array:
        return np.trunc(turns * 255) % 256 if self._hue_kind == Op.PILLOW_HUE else turns % 1 * 6

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        low, high = np.array(self._ranges).T
        brightness, contrast, saturation, turns = (low + (high - low) * rng.uniform(4)).T
        brightens, contrasts, saturates, turns_hue, permutes = (rng.uniform(5) < self._p).T
        contrast_is_early = rng.uniform(1)[:, 0] < 0.5
        return plan.operate(
            Operation.of(Op.BRIGHTNESS, brightness, brightens),
            Operation.of(Op.PILLOW_CONTRAST, contrast, contrasts & contrast_is_early),
            Operation.of(Op.PILLOW_SATURATION, saturation, saturates),
            Operation.of(self._hue_kind, self._hue_values(turns), turns_hue),
            Operation.of(Op.PILLOW_CONTRAST, contrast, contrasts & ~contrast_is_early),
            _permutation(rng, permutes),
        )


class RandomHSV(Step):
    """Change hue, saturation and value as YOLO's recipe does. It needs 8-bit images.

    It works in OpenCV's 8-bit HSV. A grey image has only its value changed.

    Args:
        hue: The largest turn either way, as a share of a full one.
        saturation: Its factor is uniform from 1 - saturation to 1 + saturation, and at least 0.
        value: The same for the value, which is the highest of a pixel's three levels.
    """

    _is_random = _needs_levels = True

    def __init__(self, hue: float = 0.015, saturation: float = 0.7, value: float = 0.4) -> None:
        self._most = (
            number("hue", hue, 0, 1),
            number("saturation", saturation, 0, _MOST_HSV_GAIN),
            number("value", value, 0, _MOST_HSV_GAIN),
        )

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        if not any(self._most):  # the way through HSV and back would still change levels
            return plan
        drawn = (2 * rng.uniform(3) - 1) * self._most
        hue_steps = np.floor(drawn[:, :1] * HUES) % HUES
        gains = np.maximum(1 + drawn[:, 1:], 0)
        return plan.operate(Operation.of(Op.HSV, np.hstack([hue_steps, gains])))
