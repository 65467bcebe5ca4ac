"""Gaussian blur with mirrored borders. On 8 bits, native/src/render/blur.c does the same."""

from __future__ import annotations

import math

import numpy as np

from ..base.types import Array
from .depth import as_type

_FRACTION_BITS = 6


def _blurred_rows(image: Array, sigma: float, radius: int, whole: bool) -> Array:
    """Weight k is for the sum of the two rows at distance k, so the middle one counts twice."""
    heights = [0.5] + [math.exp(-0.5 * (k / sigma) * (k / sigma)) for k in range(1, radius + 1)]
    tails = np.cumsum([0, *heights[::-1]])[::-1]
    tails = tails / tails[0]
    weights = -np.diff((tails * 16384 + 0.5).astype(np.int32) if whole else tails / 2)
    padded = image.take(np.pad(np.arange(len(image)), radius, "reflect"), axis=0)
    total = np.zeros_like(image)
    for k in np.flatnonzero(weights).tolist():
        pairs = padded[radius - k :][: len(image)] + padded[radius + k :][: len(image)]
        weight = weights[k].item()
        total += np.minimum(pairs, 32767) * weight + (1 << 14) >> 15 if whole else pairs * weight
    return total


def blur(image: Array, values: Array) -> Array:
    """On an HWC image."""
    sigma, across, down, whole = values[0], int(values[1]), int(values[2]), image.dtype == np.uint8
    if whole:
        result = image.astype(np.int32) << _FRACTION_BITS
    else:
        result = image.astype(np.result_type(image, np.float32))
    result = _blurred_rows(result, sigma, down, whole).swapaxes(0, 1)
    result = _blurred_rows(result, sigma, across, whole).swapaxes(0, 1)
    if whole:
        result = (result + (1 << _FRACTION_BITS - 1) >> _FRACTION_BITS).clip(0, 255)
    return as_type(result, image.dtype)
