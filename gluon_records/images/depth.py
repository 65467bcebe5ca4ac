"""Working on images whose type, or number of channels, is not that of a photograph."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..base.types import Array

OPENCV_TYPES = tuple(map(np.dtype, (np.uint8, np.uint16, np.int16, np.float32, np.float64)))


def by_opencv(change: Callable[[Array], Array], image: Array) -> Array:
    """For any type and number of channels: some of OpenCV's filters stop at four."""
    if image.dtype not in OPENCV_TYPES:
        result = by_opencv(change, image.astype(np.float32 if image.itemsize < 4 else np.float64))
        return (result if image.dtype.kind == "f" else result.round()).astype(image.dtype)
    groups = [np.atleast_3d(change(image[..., c : c + 4])) for c in range(0, image.shape[2], 4)]
    return np.dstack(groups) if len(groups) > 1 else groups[0]


def as_type(values: Array, dtype: np.dtype[Any]) -> Array:
    """Rounded and clipped, if `dtype` holds whole numbers."""
    if values.dtype.kind == "f" and dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        values = values.astype(np.float64).round().clip(low, high)
    return values.astype(dtype, order="C")


def fill_value(fill: Any, dtype: np.dtype[Any]) -> Array:
    """A level, or one for each channel, in the type of an image that must be able to hold it."""
    wanted = np.array(fill, float)
    value = as_type(wanted, dtype)
    is_clipped = np.abs(value - wanted) >= 1
    if is_clipped.any() and dtype.kind != "f":
        raise ValueError(
            f"The fill {wanted[is_clipped][0]:g} does not fit an image or mask of {dtype}. Choose "
            "a fill or mask_fill that does, such as 255."
        )
    return value
