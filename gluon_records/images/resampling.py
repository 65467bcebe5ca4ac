"""Resizing an image of any type, with each of the filters."""

from __future__ import annotations

import math
import platform
from functools import reduce

import cv2
import numpy as np

from ..base.forking import between_forks
from ..base.types import Array
from ..native.structs import OPENCV_FILTERS, Filter
from .depth import as_type, by_opencv

_WEIGHT_BITS = 14
_ON_ARM = platform.machine().lower() in ("aarch64", "arm64")


def _antialiased_rows(image: Array, count: int) -> Array:
    """As native/src/render/weighted.c, along the first axis."""
    scale = len(image) / count
    radius, centres = max(scale, 1), (np.arange(count) + 0.5) * scale - 0.5
    reach = min(math.ceil(2 * radius), len(image))
    firsts = np.clip(np.floor(centres - radius).astype(int) + 1, 0, len(image) - reach)
    rows = firsts + np.arange(reach)[:, None]
    weights = np.maximum(0, 1 - np.abs(rows - centres) / radius).astype(np.float32)
    weights /= reduce(np.add, weights)
    return reduce(np.add, (image[at] * weight[:, None, None] for at, weight in zip(rows, weights)))


def _convolved_rows(image: Array, count: int, cubic: bool) -> Array:
    """As Pillow and native/src/render/convolve.c, along the first axis."""
    scale, whole = len(image) / count, image.dtype == np.uint8
    support, centres = max(scale, 1) * (1 + cubic), (np.arange(count) + 0.5) * scale
    firsts = (centres - support + 0.5).astype(int).clip(0, len(image) - 1)
    ends = np.minimum((centres + support + 0.5).astype(int), len(image))
    rows = firsts + np.arange((ends - firsts).max())[:, None]
    x = np.abs(rows - centres + 0.5) * (1 / max(scale, 1))
    far = (((x - 5) * x + 8) * x - 4) * -0.5 * (x < 2) * cubic
    weights = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1 if cubic else 1 - x, far) * (rows < ends)
    sums = weights.cumsum(axis=0)
    if whole:
        sums = (sums * ((1 << _WEIGHT_BITS) / sums[-1]) + 65536.5).astype(np.int32)
        weights = np.diff(sums, axis=0, prepend=np.int32(65536))
    else:
        weights /= sums[-1]
    taps = zip(np.minimum(rows, len(image) - 1), weights[..., None, None])
    total = reduce(np.add, (image.take(at, axis=0) * weight for at, weight in taps))
    total = (total + (1 << _WEIGHT_BITS - 1) >> _WEIGHT_BITS).clip(0, 255) if whole else total
    return as_type(total, image.dtype)


def _nearest_rows(length: int, count: int, interpolation: int) -> Array:
    if interpolation == Filter.CENTRED_NEAREST:
        return (2 * np.arange(count) + 1) * length // (2 * count)
    # Pillow adds the step up, and that sum's rounding decides between two pixels.
    steps = np.full(count, length / count)
    steps[0] /= 2
    return np.minimum(steps.cumsum().astype(int), length - 1)


def _without_ipp(image: Array, size: tuple[int, int], interpolation: int) -> Array:
    """Intel's routines place pixels otherwise than MXNet's OpenCV. The setting is this thread's."""
    before = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    try:
        return cv2.resize(image, size, interpolation=interpolation)
    finally:
        cv2.ipp.setUseIPP(before)


def _without_hal(image: Array, size: tuple[int, int], interpolation: int) -> Array:
    """OpenCV's routines for Arm round otherwise than its own, and stop at four channels."""
    widened = np.zeros((*image.shape[:2], 5), image.dtype)
    widened[..., : image.shape[2]] = image
    return cv2.resize(widened, size, interpolation=interpolation)[..., : image.shape[2]].copy()


def resized(image: Array, width: int, height: int, interpolation: int) -> Array:
    """Of an HWC image. `interpolation` is a `Filter`."""
    if interpolation in OPENCV_FILTERS:
        size, options = (width, height), {"interpolation": interpolation}
        resize = _without_ipp if image.dtype == np.float64 else cv2.resize
        if _ON_ARM and image.dtype == np.uint8 and interpolation == Filter.BILINEAR:
            resize = _without_hal
        return by_opencv(lambda part: between_forks(resize, part, size, **options), image)
    if interpolation in (Filter.CENTRED_NEAREST, Filter.PILLOW_NEAREST):
        for axis, count in enumerate((height, width)):
            image = image.take(_nearest_rows(image.shape[axis], count, interpolation), axis)
        return image
    if interpolation == Filter.ANTIALIASED:
        turned = _antialiased_rows(_antialiased_rows(image, height).swapaxes(0, 1), width)
        result = turned.swapaxes(0, 1)
        return np.array(result if image.dtype.kind == "f" else result + 0.5, image.dtype, order="C")
    # Pillow's rule. The order shows, since levels are rounded and clipped in between.
    fewer_rows, cubic = len(image) - height, interpolation == Filter.PILLOW_BICUBIC
    if fewer_rows > max(0, 2 * (image.shape[1] - width)):
        image = _convolved_rows(image, height, cubic)
    image = _convolved_rows(np.ascontiguousarray(image.swapaxes(0, 1)), width, cubic).swapaxes(0, 1)
    return image if len(image) == height else _convolved_rows(image.copy(), height, cubic)
