"""Which work after a conversion the extension can do."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..native.structs import FLOAT_FILTERS, FLOAT_OPERATIONS, OPENCV_FILTERS, Op
from .output import Conversion
from .plan import Pass, RenderPlan

_SINGLE, _HALF = np.dtype(np.float32), np.dtype(np.float16)


def _types(conversions: tuple[Conversion, ...]) -> list[np.dtype[Any]] | None:
    """The type of 8-bit levels, and that after each conversion. None if one is unknown."""
    types: list[np.dtype[Any]] = [np.dtype(np.uint8)]
    for conversion in conversions:
        if (after := conversion._type_after(types[-1])) is None:
            return None
        types.append(after)
    return types


def _mixes_channels(plan: RenderPlan) -> bool:
    """Whether it begins as GluonCV's recipes do, which draw any of OpenCV's filters."""
    return any((kinds == Op.COLOUR_MATRIX).any() for kinds, _ in plan.float_passes[0].operations)


def _has_kernels(one: Pass, with_any_opencv_filter: bool) -> bool:
    for kinds, values in one.operations:
        keeps_some_colour = (kinds == Op.PILLOW_SATURATION) & (values[:, 0] != 0)
        if keeps_some_colour.any() or not FLOAT_OPERATIONS.holds(kinds).all():
            return False
    is_also_known = OPENCV_FILTERS.holds(one.filters) & with_any_opencv_filter
    return bool((FLOAT_FILTERS.holds(one.filters) | is_also_known).all())


def has_float_kernels(plan: RenderPlan) -> bool:
    """Whether the extension, where it is built, can do all of any float passes of 8-bit images.

    They have to be in float32, which only the last conversion may change, to float16.
    """
    if not plan.float_passes:
        return True
    if (types := _types(plan.conversions)) is None:
        return False
    types = types[plan.early_count :]
    ends_in_halves = len(types) > 1 and types[-1] == _HALF
    singles = types[:-1] if ends_in_halves else types
    if any(dtype != _SINGLE for dtype in singles):
        return False
    # Our area and Lanczos filters round floats otherwise than OpenCV, so other plans keep its own.
    mixes = _mixes_channels(plan)
    return all(_has_kernels(one, with_any_opencv_filter=mixes) for one in plan.float_passes)
