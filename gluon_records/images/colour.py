"""Colour changes, most as Gluon defines them. kernels/loops/colour.h does the same in C."""

from __future__ import annotations

import numpy as np

from ..base.types import Array
from ..native.structs import Op
from .hsv import change_hsv

GREY = (0.299, 0.587, 0.114)
# Keeps a result that should be a whole level from falling just under it.
NUDGE = np.float32(2**-10)
_ONE = np.float32(1)


def _turn_hue(image: Array, sixths: np.float32, nudge: np.float32) -> Array:
    """Lightness and saturation stay, so each pixel keeps its lowest and highest value."""
    red, green, blue = image.transpose(2, 0, 1)
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    extent = high - low
    position = np.where(
        high == red,
        green - blue + 6 * extent,
        np.where(high == green, blue - red + 2 * extent, red - green + 4 * extent),
    )
    angle = position / np.where(extent == 0, _ONE, extent) + sixths
    rises = [(np.abs((angle + offset) % 6 - 3) - 1) * extent + nudge for offset in (0, 4, 2)]
    return np.dstack(
        [low + np.clip(np.floor(rise) if nudge else rise, 0, extent) for rise in rises]
    )


def _changed(image: Array, kind: int, values: Array, nudge: np.float32) -> Array:
    factor = values[0]
    if kind == Op.BRIGHTNESS:
        return image * factor
    if kind == Op.CONTRAST:
        means = [plane.sum(dtype=np.float64) / plane.size for plane in image.transpose(2, 0, 1)]
        shares = GREY if len(means) == 3 else [1 / len(means)] * len(means)
        grey = sum(mean * share for mean, share in zip(means, shares))
        return image * factor + (np.float32(grey) * (_ONE - factor) + nudge)
    if image.shape[2] == 1:
        return image
    if kind == Op.SATURATION:
        greys = sum(image[..., [c]] * np.float32(share) for c, share in enumerate(GREY))
        return image * factor + (greys * (_ONE - factor) + nudge)
    if kind == Op.COLOUR_MATRIX:
        red, green, blue = (image[..., [c]] * values[c:9:3] for c in range(3))
        return red + green + blue + nudge
    return _turn_hue(image, factor, nudge) if kind == Op.HUE else image + values[:3]


def change_colour(image: Array, kind: int, values: Array) -> Array:
    """On an HWC image. Integers are clipped and truncated; floats are not."""
    if kind == Op.HSV:
        return change_hsv(image, values)
    # Of two or four channels, the last may be alpha or a band like the others.
    channels = image.shape[2]
    if channels not in (1, 3) and (channels < 5 or kind not in (Op.BRIGHTNESS, Op.CONTRAST)):
        remedy = " If the last is alpha, open the dataset with flag=1." * (
            channels == 4 and image.dtype in (np.uint8, np.uint16)
        )
        raise ValueError(
            f"this colour step needs 1 or 3 channels, not {channels}. Choose them in a function of "
            f"your own before it.{remedy}"
        )
    if kind == Op.PERMUTE:
        return image.take(values[:3].astype(np.intp), axis=2) if channels == 3 else image
    whole = image.dtype.kind in "iu"
    nudge = NUDGE if whole else np.float32(0)
    result = _changed(image.astype(np.float32), kind, values.astype(np.float32), nudge)
    if whole:
        limits = np.iinfo(image.dtype)
        # The largest float below the limit, where the limit itself would be rounded up.
        highest = limits.max - (limits.max >> 24)
        result = np.clip(result, np.float32(limits.min), np.float32(highest))
    return result.astype(image.dtype)
