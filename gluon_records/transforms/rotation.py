"""Steps that turn an image about its centre, anticlockwise, and keep its size."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..base.draws import Draws
from ..base.types import Array
from ..images import opencv
from .steps import Unfused, probability


class _Rotation(Unfused):
    def __init__(self, zoom_in: bool, zoom_out: bool) -> None:
        if zoom_in and zoom_out:
            raise ValueError("zoom_in and zoom_out cannot both be true")
        self._zoom_in, self._zoom_out = zoom_in, zoom_out

    def _turned(self, image: Array, degrees: float) -> Array:
        height, width = image.shape[:2]
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        bulge = abs(cos) + abs(sin) * max(height / width, width / height)
        scale = bulge if self._zoom_out else 1 / bulge if self._zoom_in else 1
        cos, sin, x, y = cos * scale, sin * scale, (width - 1) / 2, (height - 1) / 2
        return opencv.warped(
            image, [[cos, -sin, x - cos * x + sin * y], [sin, cos, y - sin * x - cos * y]]
        )


class Rotate(_Rotation):
    """Corners become zeros. `zoom_in` leaves no such corners; `zoom_out` keeps all in view."""

    def __init__(
        self, rotation_degrees: float, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        self._degrees = float(rotation_degrees)
        super().__init__(zoom_in, zoom_out)

    def _apply(self, image: Array, draws: Draws) -> Array:
        return self._turned(image, self._degrees)


class RandomRotation(_Rotation):
    """As `Rotate`, by an angle between the two limits."""

    _is_random = True

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        if len(angle_limits) != 2 or not angle_limits[0] < angle_limits[1]:
            raise ValueError(f"angle_limits must be (low, high), not {angle_limits!r}")
        self._limits = tuple(angle_limits)
        self._p = probability("rotate_with_proba", rotate_with_proba)
        super().__init__(zoom_in, zoom_out)

    def _apply(self, image: Array, draws: Draws) -> Array:
        (whether, angle), (low, high) = draws.uniform(2)[0], self._limits
        return self._turned(image, low + (high - low) * angle) if whether < self._p else image
