"""Checking the arguments that several steps take."""

from __future__ import annotations

import numbers
from collections.abc import Container, Sequence
from typing import Any, Union

import numpy as np

from ..base.types import one_of, whole_number
from ..native.structs import Filter, Op

Size = Union[int, Sequence[int]]
Fill = Union[float, Sequence[float], None]

_CODES = {"nearest": 0, "bilinear": 1, "bicubic": 2, "area": 3, "lanczos": 4}
PILLOWS_CODES = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming"}
_MARGIN_SHAPES = {(), (1,), (2,), (4,), (6,), (1, 1), (1, 2), (2, 2), (3, 2)}
_WARPS = {
    "nearest": Op.AFFINE_NEAREST,
    "bilinear": Op.AFFINE_BILINEAR,
    "bicubic": Op.AFFINE_BICUBIC,
}
_PILLOWS_FILTERS = {
    "nearest": Filter.PILLOW_NEAREST,
    "nearest-exact": Filter.PILLOW_NEAREST,
    "bilinear": Filter.PILLOW_BILINEAR,
    "bicubic": Filter.PILLOW_BICUBIC,
}
_ALIASING_FILTERS = {**_PILLOWS_FILTERS, "bilinear": Filter.BILINEAR, "bicubic": Filter.CUBIC}


def number(name: str, value: Any, least: float, most: float) -> float:
    if not (isinstance(value, numbers.Real) and least <= float(value) <= most):
        raise ValueError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(value)


def probability(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value!r}")
    return value


def interval(name: str, bounds: Any, least: float, most: float) -> tuple[float, float]:
    if np.shape(bounds) != (2,) or not least <= bounds[0] <= bounds[1] <= most:
        raise ValueError(f"{name} must be (low, high), from {least:g} to {most:g}, not {bounds!r}")
    return float(bounds[0]), float(bounds[1])


def size_pair(size: Size) -> tuple[int, int]:
    edges = list(size) if isinstance(size, (Sequence, np.ndarray)) else [size, size]
    if len(edges) != 2:
        raise ValueError(f"size must be one number or (width, height), not {size!r}")
    return whole_number("size", edges[0], 1), whole_number("size", edges[1], 1)


def margins(pad: Any) -> tuple[tuple[int, ...], ...]:
    """(left, top) and (right, bottom), from GluonCV's pairs or MXNet 2's row of numbers."""
    given = np.array(0 if pad is None else pad, object)
    sides = given.ravel().tolist()
    if given.shape not in _MARGIN_SHAPES or any(np.ndim(n) for n in sides) or any(sides[4:]):
        raise ValueError(
            "pad must be a number, (top, bottom, left, right) or ((top, bottom), (left, right), "
            f"(0, 0)), not {pad!r}"
        )
    top, bottom, left, right = (whole_number("pad", side, 0) for side in (sides * 4)[:4])
    return (left, top), (right, bottom)


def _filter_name(interpolation: Any) -> str | None:
    """Of a string, or of a member of torchvision's InterpolationMode or Pillow's Resampling."""
    if type(interpolation).__module__.startswith("PIL."):
        return str(interpolation.name).lower()
    given = getattr(interpolation, "value", interpolation)
    return given.lower() if isinstance(given, str) else None


def interpolation_code(interpolation: Any, codes: tuple[int, ...]) -> int:
    """OpenCV's code, from itself or from a filter's name."""
    name = _filter_name(interpolation)
    if name is None:
        return one_of("interpolation", getattr(interpolation, "value", interpolation), codes)
    names = tuple(name for name, code in _CODES.items() if code in codes)
    return _CODES[one_of("interpolation", name, names)]


def _torchvision_name(interpolation: Any, known: Container[str]) -> str:
    """For the steps that have torchvision's arguments, in which a number is Pillow's code."""
    name = _filter_name(interpolation) or PILLOWS_CODES.get(interpolation, "")
    if name not in known:
        raise ValueError(
            "interpolation must be 'nearest', 'bilinear' or 'bicubic', or Pillow's code for one "
            f"(0, 2 or 3), not {interpolation!r}"
        )
    return name


def warp_kind(interpolation: Any) -> Op:
    """Return the warp for torchvision's argument."""
    return _WARPS[_torchvision_name(interpolation, _WARPS)]


def torchvision_filter(interpolation: Any, antialias: bool) -> int:
    """Return the `Filter` of a resize, for torchvision's arguments."""
    filters = _PILLOWS_FILTERS if antialias else _ALIASING_FILTERS
    return int(filters[_torchvision_name(interpolation, filters)])


def fill_levels(fill: Fill) -> tuple[float, ...]:
    """One for each of three channels."""
    values = np.ravel(0 if fill is None else fill)
    if len(values) not in (1, 3) or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise ValueError(f"fill must be one number, or one for each of 3 channels, not {fill!r}")
    return tuple(np.resize(values, 3).astype(float).tolist())


def padding_fill(fill: Fill) -> Any:
    """Return one level, or the three of a colour. Fractions are cut off, as in torchvision."""
    levels = tuple(int(number("fill", level, 0, 255)) for level in fill_levels(fill))
    return levels[0] if len(set(levels)) == 1 else levels
