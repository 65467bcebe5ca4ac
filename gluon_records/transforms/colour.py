"""Steps that change colours at random. They keep the image's type, and come before `ToTensor`."""

from __future__ import annotations

import numpy as np

from ..base.draws import Draws
from ..base.types import Array
from ..images import tones
from ..images.plan import Plan
from .steps import Planned

# AlexNet's principal components of ImageNet's colours, one to a column, times their eigenvalues.
_COMPONENTS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * [55.46, 4.794, 1.148]


def _amount(name: str, value: float) -> float:
    if not 0 <= value <= 1000:
        raise ValueError(f"{name} must be a number from 0 to 1000, not {value!r}")
    return float(value)


class Colour(Planned):
    _is_random = True


class RandomColorJitter(Colour):
    """Change each of the four that is above 0, in a random order."""

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        self._brightness = _amount("brightness", brightness)
        self._contrast = _amount("contrast", contrast)
        self._saturation = _amount("saturation", saturation)
        self._hue = _amount("hue", hue)

    def _edit(self, plan: Plan, draws: Draws) -> Plan:
        kinds = np.array([tones.BRIGHTNESS, tones.CONTRAST, tones.SATURATION, tones.HUE])
        amounts = np.array([self._brightness, self._contrast, self._saturation, self._hue])
        kinds, amounts = kinds[amounts > 0], amounts[amounts > 0]
        luck, lowest = draws.uniform(len(kinds)), np.maximum(0, 1 - amounts)
        chosen = np.zeros((*luck.shape, 4), np.float32)
        chosen[..., 0] = kinds
        chosen[..., 1] = np.where(
            kinds == tones.HUE,
            (2 * luck - 1) * amounts % 1 * 6,
            lowest + (1 + amounts - lowest) * luck,
        )
        order = np.argsort(draws.uniform(len(kinds)), axis=1)
        return plan.tone(np.take_along_axis(chosen, order[..., None], axis=1))


class RandomBrightness(RandomColorJitter):
    """Multiply by a factor from max(0, 1 - brightness) to 1 + brightness."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)


class RandomContrast(RandomColorJitter):
    """Scale the distance from the image's mean grey by such a factor."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)


class RandomSaturation(RandomColorJitter):
    """Scale each pixel's distance from its own grey by such a factor."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)


class RandomHue(RandomColorJitter):
    """Turn the hue either way, by up to `hue` of a full turn."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)


class RandomLighting(Colour):
    """AlexNet's lighting noise, with the deviation `alpha`. It is in levels, from 0 to 255."""

    def __init__(self, alpha: float) -> None:
        self._alpha = _amount("alpha", alpha)

    def _edit(self, plan: Plan, draws: Draws) -> Plan:
        radius, angle = draws.uniform(3), draws.uniform(3)
        normal: Array = np.sqrt(-2 * np.log1p(-radius)) * np.cos(2 * np.pi * angle)
        shifts = (self._alpha * normal[:, None] * _COMPONENTS).sum(axis=2)
        return plan.tone(np.insert(shifts, 0, tones.SHIFT, axis=1)[:, None].astype(np.float32))
