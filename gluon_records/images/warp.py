"""Affine warps that keep the size. A pixel at p from the centre comes from `matrix @ p + shift`.

Pillow's have a sharp edge, and on 8 bits native/src/render/warp.c does the same arithmetic.
OpenCV's fade into the fill, and their rounding differs between its versions. The extension rounds
levels as OpenCV 4, and floats as the version that is installed.
"""

from __future__ import annotations

import math
from functools import cache

import cv2
import numpy as np

from ..base.forking import between_forks
from ..base.types import Array
from ..native.structs import Op
from .depth import as_type, by_opencv, fill_value

_ONE, _PHASES = 1 << 32, 1024
_OPENCV_FILTERS: dict[int, int] = {
    Op.WARP: cv2.INTER_LINEAR,
    Op.WARP_NEAREST: cv2.INTER_NEAREST,
    Op.WARP_CUBIC: cv2.INTER_CUBIC,
    Op.WARP_LANCZOS: cv2.INTER_LANCZOS4,
}


def _weights(taps: int) -> Array:
    """In 16384ths, for each tap and phase. Pillow's cubic for warps has a slope of -1 at 1."""
    done = np.arange(_PHASES, dtype=np.int64)
    rest = _PHASES - done
    if taps == 2:
        return np.array([16 * rest, 16 * done], np.int32)
    products = [done * rest * rest, done * (_PHASES**2 + done * rest), done * done * rest]
    first, third, last = (np.array(products) + (1 << 15) >> 16) * [[-1], [1], [-1]]
    return np.array([first, 16384 - first - third - last, third, last], np.int32)


_WEIGHTS = {Op.AFFINE_BILINEAR.value: _weights(2), Op.AFFINE_BICUBIC.value: _weights(4)}


def _positions(kind: int, values: list[float], width: int, height: int) -> list[Array]:
    """The x and y of each pixel's source, with 32 bits after the point."""
    # Pillow has 16 bits after the point for these, which decides between two pixels.
    unit = 65536 if kind == Op.AFFINE_NEAREST and (values[1] or values[2]) else _ONE
    half, positions = (width / 2, height / 2), []
    rows, columns = np.arange(height, dtype=np.int64)[:, None], np.arange(width, dtype=np.int64)
    for axis in (0, 1):
        across, down = values[2 * axis : 2 * axis + 2]
        start = half[axis] + values[4 + axis] + across * (0.5 - half[0]) + down * (0.5 - half[1])
        if not abs(start) + abs(across) * width + abs(down) * height < 1 << 29:
            return [np.full((height, width), -1)] * 2
        fixed = [math.floor(term * unit + 0.5) * (_ONE // unit) for term in (start, across, down)]
        positions.append(fixed[0] + columns * fixed[1] + rows * fixed[2])
    return positions


def _interpolated(image: Array, x: Array, y: Array, weights: Array) -> Array:
    whole, shift = image.dtype == np.uint8, _ONE // _PHASES // 2 - (len(weights) - 1) * _ONE // 2
    weights = weights if whole else weights / 16384
    x, y, (_, width, channels) = x + shift, y + shift, image.shape
    pixels = np.pad(image, [(2, 2), (2, 2), (0, 0)], "edge").reshape(-1, channels)
    first = ((y >> 32) + 2) * (width + 4) + (x >> 32) + 2
    across, down = (weights[:, one >> 22 & _PHASES - 1, None] for one in (x, y))
    total: Array = np.zeros((len(x), channels), weights.dtype)
    for row, row_weight in enumerate(down):
        at = first + row * (width + 4)
        sums = sum(pixels.take(at + tap, axis=0) * weight for tap, weight in enumerate(across))
        total += (sums >> 8 if whole else sums) * row_weight
    return (total >> 20).clip(0, 255) if whole else as_type(total, image.dtype)


def _as_pillow(image: Array, kind: int, values: Array, fill: Array) -> Array:
    height, width, _ = image.shape
    x, y = _positions(kind, values.tolist(), width, height)
    inside = (x >= 0) & (x < width * _ONE) & (y >= 0) & (y < height * _ONE)
    x, y, result = x[inside], y[inside], np.full(image.shape, fill, image.dtype)
    if kind == Op.AFFINE_NEAREST:
        result[inside] = image[y >> 32, x >> 32]
    else:
        result[inside] = _interpolated(image, x, y, _WEIGHTS[kind])
    return result


def warp(image: Array, kind: int, values: Array) -> Array:
    """On an HWC image."""
    if (values[:6] == [1, 0, 0, 1, 0, 0]).all():
        return image
    fill = fill_value(values[6:9] if image.shape[2] == 3 else values[6:7], image.dtype)
    if kind not in _OPENCV_FILTERS:
        return _as_pillow(image, kind, values, fill)
    size, turn = (image.shape[1], image.shape[0]), values[:4].reshape(2, 2)
    centre = (np.array(size) - 1) / 2
    to_source = np.column_stack([turn, centre - turn @ centre + values[4:6]])
    flags = _OPENCV_FILTERS[kind] | cv2.WARP_INVERSE_MAP
    options = {"flags": flags, "borderValue": np.resize(fill, 4).astype(float).tolist()}
    return by_opencv(lambda x: between_forks(cv2.warpAffine, x, to_source, size, **options), image)


@cache
def opencv_warps_in_32nds() -> bool:
    """Whether OpenCV rounds a warp's positions to 32nds of a pixel, as its older versions do."""
    ramp = np.arange(16, dtype=np.float32)[None, :, None] + np.zeros((16, 16, 3), np.float32)
    shifted = warp(ramp, Op.WARP, np.array([1, 0, 0, 1, 1 / 128, 0, 0, 0, 0]))
    return bool(shifted[8, 8, 0] == ramp[8, 8, 0])
