"""Steps that change the type, scale and layout of an image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.frameworks import framework_of
from ..base.rng import CounterRNG
from ..base.types import Array, one_of
from ..images.output import Rescaling
from ..images.plan import RenderPlan
from .steps import Step


def _numbers(values: Any) -> tuple[float, ...]:
    return tuple(np.ravel(framework_of(values).unwrap(values)).astype(float).tolist())


class Pointwise(Step):
    """A step that is an `images.output.Conversion`."""

    _converts_values = True
    _keeps_levels = False

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.convert(self)

    def _convert(self, image: Array) -> Array:
        raise NotImplementedError

    def _guess_formulas(self, formulas: Array) -> None:
        pass

    def _type_after(self, dtype: np.dtype[Any]) -> np.dtype[Any] | None:
        return None

    def _rescaling(self) -> Rescaling | None:
        return None


class ToTensor(Pointwise):
    """Turn HWC levels into floats that are divided by 255.

    On a dataset with flag=-1, only uint8 is divided: deeper images keep their values.

    Args:
        layout: "CHW" or "HWC".
        dtype: "float32" or "float16"; or "uint8", which keeps the levels.
    """

    _divides_any_type = _sets_layout = True

    def __init__(self, layout: str = "CHW", dtype: Any = "float32") -> None:
        self._dtype = one_of("dtype", np.dtype(dtype).name, ("float32", "float16", "uint8"))
        self._layout = one_of("layout", layout, ("CHW", "HWC"))

    @property
    def _scales_levels(self) -> bool:  # type: ignore[override]
        return bool(self._dtype != "uint8")

    @property
    def _keeps_levels(self) -> bool:  # type: ignore[override]
        return not self._scales_levels

    @property
    def _changes_nothing(self) -> bool:  # type: ignore[override]
        return (self._layout, self._dtype) == ("HWC", "uint8")

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.convert(self)._replace(planar=self._layout == "CHW")

    def _for_deep_images(self) -> ToTensor:
        return self._with(_divides_any_type=False)

    def _undivided(self, image: Array) -> Array:
        with np.errstate(over="ignore"):
            result = image.astype(self._dtype, copy=False)
        if not np.can_cast(image.dtype, self._dtype) and (np.isinf(result) > np.isinf(image)).any():
            raise ValueError(
                f"{self._dtype} cannot hold this image's values. Cast after Normalize."
            )
        return result

    def _convert(self, image: Array) -> Array:
        if self._dtype != "uint8":
            if image.dtype != np.uint8 and not self._divides_any_type:
                return self._undivided(image)
            return (image.astype(np.float32) / np.float32(255)).astype(self._dtype, copy=False)
        if image.dtype != np.uint8:
            raise ValueError(f"ToTensor(dtype='uint8') would lose values of a {image.dtype} image")
        return image

    def _guess_formulas(self, formulas: Array) -> None:
        formulas[:, 0] *= 1 if self._dtype == "uint8" else 255

    def _type_after(self, dtype: np.dtype[Any]) -> np.dtype[Any] | None:
        is_usual = dtype == np.uint8 or (self._divides_any_type and self._scales_levels)
        return np.dtype(self._dtype) if is_usual else None

    def _rescaling(self) -> Rescaling:
        return Rescaling((0,), (255,))


class Normalize(Pointwise):
    """Compute (image - mean) / std, on floats.

    Args:
        mean: One number for all channels, or one for each.
        std: Likewise. None of them may be 0.
    """

    _prefers_planar = True

    def __init__(
        self, mean: float | Sequence[float] = 0.0, std: float | Sequence[float] = 1.0
    ) -> None:
        self._mean = _numbers(mean)
        self._std = _numbers(std)
        if not np.isfinite(self._mean + self._std).all() or 0 in self._std:
            raise ValueError(f"mean and std must be finite and std not 0, not {mean!r} and {std!r}")

    def _convert(self, image: Array) -> Array:
        if image.dtype.kind != "f":
            raise ValueError(
                f"Normalize needs floats, not {image.dtype}. Put ToTensor() before it, or Cast() "
                "if its mean and std are in levels from 0 to 255."
            )
        channels = image.shape[-1]
        if not {len(self._mean), len(self._std)} <= {1, channels}:
            raise ValueError(
                f"{self!r} does not fit an image of {channels} channels. "
                "Give one number, or one for each channel."
            )
        centred = image - np.array(self._mean, image.dtype)
        centred /= np.array(self._std, image.dtype)
        return centred

    def _guess_formulas(self, formulas: Array) -> None:
        formulas[:, 1], formulas[:, 2] = self._mean, self._std

    def _type_after(self, dtype: np.dtype[Any]) -> np.dtype[Any] | None:
        return dtype if dtype.kind == "f" else None

    def _rescaling(self) -> Rescaling:
        return Rescaling(self._mean, self._std)


class Cast(Pointwise):
    """Change the type, as NumPy's `astype` does.

    Args:
        dtype: A real number type of up to 64 bits.
    """

    def __init__(self, dtype: Any = "float32") -> None:
        self._dtype = np.dtype(dtype)
        if self._dtype.kind not in "biuf" or self._dtype.itemsize > 8:
            raise ValueError(f"dtype must be a real number type of up to 64 bits, not {dtype!r}")

    def _convert(self, image: Array) -> Array:
        return image.astype(self._dtype)

    def _type_after(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return self._dtype
