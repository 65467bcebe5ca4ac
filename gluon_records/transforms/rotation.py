"""Steps that turn an image about its centre, anticlockwise, and keep its size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array
from ..images.plan import RenderPlan
from ..native.structs import Op
from .affine import Warping
from .arguments import probability
from .program import StepContext


class Rotation(Warping):
    _kinds, _mask_kind = (Op.WARP,), Op.WARP_NEAREST

    def __init__(self, zoom_in: bool, zoom_out: bool) -> None:
        if zoom_in and zoom_out:
            raise ValueError("zoom_in and zoom_out cannot both be true")
        self._zoom_in, self._zoom_out = zoom_in, zoom_out

    def _angles(self, rng: CounterRNG) -> Array:
        """In degrees, for each sample or for all."""
        raise NotImplementedError

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        sizes = plan.size
        angles = np.radians(self._angles(rng)) + np.zeros(len(sizes))
        cos, sin = np.cos(angles), np.sin(angles)
        bulge = np.abs(cos) + np.abs(sin) * sizes.max(axis=1) / sizes.min(axis=1)
        scale = bulge if self._zoom_out else 1 / bulge if self._zoom_in else 1
        to_source = (np.array([[cos, -sin], [sin, cos]]) * scale).transpose(2, 0, 1)
        return plan.operate(self._warp(to_source, np.zeros(sizes.shape)))


class Rotate(Rotation):
    """Turn an image anticlockwise about its centre. It keeps its size, and corners become zeros.

    Args:
        rotation_degrees: The angle.
        zoom_in: Enlarge the image, so that no such corners appear.
        zoom_out: Shrink the image, so that all of it stays in view.
    """

    def __init__(
        self, rotation_degrees: float, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        self._degrees = float(rotation_degrees)
        super().__init__(zoom_in, zoom_out)

    def _angles(self, rng: CounterRNG) -> Array:
        return np.array(self._degrees)


class RandomRotation(Rotation):
    """Turn an image as `Rotate` does, by a random angle.

    Args:
        angle_limits: The lowest and the highest angle, in degrees.
        zoom_in: Enlarge the image, so that no empty corners appear.
        zoom_out: Shrink the image, so that all of it stays in view.
        rotate_with_proba: The probability that an image is turned at all.
    """

    _is_random = True
    _image = 0  # of a 4-D batch, whose images are all turned or none, each by its own angle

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

    def _interpret(self, state: Any, context: StepContext) -> Any:
        image = context.program.image
        return state.apply(self._with(_image=image) if image else self, context)

    def _angles(self, rng: CounterRNG) -> Array:
        draws, (low, high) = rng.uniform(2 + self._image), self._limits
        whether, angle = draws[:, 0], draws[:, -1]
        return np.where(whether < self._p, low + (high - low) * angle, 0)
