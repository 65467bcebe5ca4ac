"""Colour changes, as Pillow defines them. native/src/kernels/loops/enhance.h does the same."""

from __future__ import annotations

import numpy as np

from ..base.types import Array
from ..native.structs import Op
from .colour import GREY

_F = np.float32


def _grey(image: Array) -> Array:
    if image.shape[2] == 1:
        return image
    if image.dtype != np.uint8:
        grey = image @ np.array(GREY)
        return (grey if image.dtype.kind == "f" else grey.round())[..., None]
    return (image @ np.array([19595, 38470, 7471], np.int32) + (1 << 15) >> 16)[..., None]


def _smooth(image: Array) -> Array:
    smooth = image.astype(np.int16)
    rows = smooth[:-2] + smooth[1:-1] + smooth[2:]
    sums = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] + 4 * smooth[1:-1, 1:-1]
    smooth[1:-1, 1:-1] = (sums + 6) // 13
    return smooth


def _blended(image: Array, base: Array, factor: float) -> Array:
    base = base.astype(_F)
    return (base + (image - base) * _F(factor)).clip(0, 255).astype(np.uint8)


def _in_255ths(share: Array) -> Array:
    return (share.astype(np.float64) * 255).astype(np.int32)


def _turn_hue(image: Array, steps: int) -> Array:
    red, green, blue = image.transpose(2, 0, 1).astype(_F)
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    sixth = np.where(high == red, _F(0), np.where(high == green, _F(2), _F(4)))
    behind = np.where(high == red, blue, np.where(high == green, red, green))
    side = np.where(behind == low, _F(1), _F(-1))
    share = (2 * high + low - red - green - blue) / np.maximum(high - low, _F(1))
    turn = (sixth + side - side * share) / _F(6)
    angle = 6 * (_in_255ths(turn + (turn < 0)) + steps & 255)
    saturation = _in_255ths((high - low) / np.maximum(high, _F(1)))
    span = high * saturation.astype(_F) * (_F(1) / _F(65025))
    angles = [(angle + offset * 255) % (6 * 255) for offset in (5, 3, 1)]
    falls = [np.minimum(one, 4 * 255 - one).clip(0, 255).astype(_F) for one in angles]
    return np.dstack([high + _F(0.5) - span * fall for fall in falls]).astype(np.uint8)


def _table(plane: Array, kind: int, value: int) -> Array:
    levels = np.arange(256)
    if kind == Op.POSTERIZE:
        return levels & value
    if kind == Op.SOLARIZE:
        return np.where(levels < value, levels, 255 - levels)
    if kind == Op.SOLARIZE_ADD:
        return levels + value * (levels < 128)
    low, high = int(plane.min()), int(plane.max())
    if low == high:
        return levels
    if kind == Op.AUTOCONTRAST:
        scale = 255 / (high - low)
        return (levels * scale - low * scale).astype(int)
    counts = np.bincount(plane.ravel(), minlength=256)
    step = (plane.size - counts[high]) // 255
    return (step // 2 + counts.cumsum() - counts) // step if step else levels


def enhance(image: Array, kind: int, value: float) -> Array:
    """On an HWC image. It has 8 bits, unless it only turns grey."""
    turns_grey = kind == Op.PILLOW_SATURATION and value == 0
    if image.shape[2] not in (1, 3) or not (image.dtype == np.uint8 or turns_grey):
        raise ValueError(
            f"{Op(kind).name.lower().removeprefix('pillow_')} is defined on 1 or 3 channels of "
            f"uint8, not on {image.shape[2]} of {image.dtype}. Put the step before ToTensor, or "
            "convert the image in a function of your own before it."
        )
    if turns_grey:
        return _grey(image).astype(image.dtype).repeat(image.shape[2], axis=2)
    if kind == Op.PILLOW_SATURATION:
        return _blended(image, _grey(image), value)
    if kind == Op.PILLOW_CONTRAST:
        return _blended(image, np.full((1, 1, 1), int(_grey(image).mean() + 0.5)), value)
    if kind == Op.SHARPNESS:
        return _blended(image, _smooth(image), value)
    if kind == Op.PILLOW_HUE:
        return _turn_hue(image, int(value)) if image.shape[2] == 3 else image
    planes = image.transpose(2, 0, 1)
    tables = (_table(plane, kind, int(value)).clip(0, 255).astype(np.uint8) for plane in planes)
    return np.dstack([table.take(plane) for table, plane in zip(tables, planes)])
