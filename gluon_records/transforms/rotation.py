"""Steps that turn an image about its centre, anticlockwise, and keep its size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..base.draws import Draws
from ..base.types import Array
from ..images import opencv
from .steps import Unfused, probability


class Rotation(Unfused):
    _nearest = False

    def __init__(self, zoom_in: bool, zoom_out: bool) -> None:
        if zoom_in and zoom_out:
            raise ValueError("zoom_in and zoom_out cannot both be true")
        self._zoom_in, self._zoom_out = zoom_in, zoom_out

    def _angles(self, draws: Draws) -> Array:
        """In degrees, for each sample or for all."""
        raise NotImplementedError

    def _to_source(self, sizes: Array, draws: Draws) -> Array:
        """For each image, the 2 x 2 map from the result to its source, about the centre."""
        angles = np.radians(self._angles(draws)) + np.zeros(len(sizes))
        cos, sin = np.cos(angles), np.sin(angles)
        bulge = np.abs(cos) + np.abs(sin) * sizes.max(axis=1) / sizes.min(axis=1)
        scale = bulge if self._zoom_out else 1 / bulge if self._zoom_in else 1
        return (np.array([[cos, -sin], [sin, cos]]) * scale).transpose(2, 0, 1)

    def _apply(self, image: Array, draws: Draws) -> Array:
        size = np.array(image.shape[1::-1])
        turn, centre = self._to_source(size[None], draws)[0], (size - 1) / 2
        if (turn == np.eye(2)).all():
            return image
        return opencv.warped(image, np.column_stack([turn, centre - turn @ centre]), self._nearest)


class Rotate(Rotation):
    """Corners become zeros. `zoom_in` leaves no such corners; `zoom_out` keeps all in view."""

    def __init__(
        self, rotation_degrees: float, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        self._degrees = float(rotation_degrees)
        super().__init__(zoom_in, zoom_out)

    def _angles(self, draws: Draws) -> Array:
        return np.array(self._degrees)


class RandomRotation(Rotation):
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

    def _angles(self, draws: Draws) -> Array:
        (whether, angle), (low, high) = draws.uniform(2).T, self._limits
        return np.where(whether < self._p, low + (high - low) * angle, 0)
