"""GluonCV's `random_color_distort`. It clips nothing, so it is one affine map of RGB."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...base.rng import CounterRNG
from ...base.types import Array
from ...images.colour import GREY
from ...images.plan import Operation
from ...native.structs import Op

_MOST_BRIGHTNESS = 32  # levels
_MOST_HUE = 18 * np.pi  # radians, which in effect is any hue
# GluonCV rounds these, so they are not quite each other's inverse.
_TO_YIQ = np.array([GREY, (0.596, -0.274, -0.321), (0.211, -0.523, 0.311)])
_FROM_YIQ = np.array([(1, 0.956, 0.621), (1, -0.272, -0.647), (1, -1.107, 1.705)])


class Distortion(NamedTuple):
    """For each image: the levels to add, two factors, and an angle, which is NaN for no turn.

    The contrast only multiplies, so it does not matter where among the last three it comes.
    """

    brightness: Array
    contrast: Array
    saturation: Array
    hue: Array

    @classmethod
    def drawn(cls, rng: CounterRNG) -> Distortion:
        """Return a random one, in which each change is made half of the time."""
        is_made, amounts = rng.uniform(4).T < 0.5, 2 * rng.uniform(4).T - 1
        return cls(
            brightness=np.where(is_made[0], amounts[0] * _MOST_BRIGHTNESS, 0),
            contrast=np.where(is_made[1], 1 + amounts[1] / 2, 1),
            saturation=np.where(is_made[2], 1 + amounts[2] / 2, 1),
            hue=np.where(is_made[3], amounts[3] * _MOST_HUE, np.nan),
        )

    def matrices(self) -> Array:
        """Return (images, 3, 3). A pixel becomes `matrix @ (pixel + brightness)`."""
        saturation = self.saturation[:, None, None]
        blend = saturation * np.eye(3) + (1 - saturation) * np.array(GREY)
        turn = np.zeros_like(blend)
        turn[:, 0, 0] = 1
        turn[:, 1, 1] = turn[:, 2, 2] = np.cos(self.hue)
        turn[:, 2, 1] = np.sin(self.hue)
        turn[:, 1, 2] = -turn[:, 2, 1]
        hue = np.where(np.isnan(self.hue)[:, None, None], np.eye(3), _FROM_YIQ @ turn @ _TO_YIQ)
        return self.contrast[:, None, None] * (hue @ blend)

    def operations(self, less: Array) -> tuple[Operation, Operation]:
        """Return what distorts float levels, and then subtracts the colour `less`."""
        matrices = self.matrices()
        shifts = self.brightness[:, None] - np.linalg.inv(matrices) @ less
        return Operation.of(Op.SHIFT, shifts), Operation.of(Op.COLOUR_MATRIX, matrices)
