"""Changing colours in OpenCV's 8-bit HSV. native/src/kernels/portable/hsv.c does the same."""

from __future__ import annotations

import numpy as np

from ..base.types import Array

HUES = 180
GAIN_UNIT = 65536
_SIXTH = HUES // 6
# OpenCV divides by multiplying with these reciprocals, which are in 4096ths.
_DIVISORS = np.maximum(np.arange(256), 1)
_HUE_RECIPROCALS = np.rint(_SIXTH * 4096 / _DIVISORS).astype(np.int32)
_SATURATION_RECIPROCALS = np.rint(255 * 4096 / _DIVISORS).astype(np.int32)
# Turns saturation times value into what a channel falls with each step of hue, in 4096ths.
_SLOPE_FACTOR = round(65536 * 4096 / (255 * _SIXTH))


def _to_hsv(image: Array) -> tuple[Array, Array, Array]:
    """OpenCV's very numbers, but that a hue may be negative."""
    red, green, blue = image.transpose(2, 0, 1).astype(np.int32)
    value = np.maximum(np.maximum(red, green), blue)
    extent = value - np.minimum(np.minimum(red, green), blue)
    unless_red = np.where(value == green, blue - red + 2 * extent, red - green + 4 * extent)
    position = np.where(value == red, green - blue, unless_red)
    hue = (position * _HUE_RECIPROCALS[extent] + 2048) >> 12
    saturation = (extent * _SATURATION_RECIPROCALS[value] + 2048) >> 12
    return hue, saturation, value


def _to_rgb(hue: Array, saturation: Array, value: Array) -> Array:
    """It truncates, as OpenCV's vector code does. That rounds only at the end of a row."""
    slope = (saturation * value).astype(np.uint32) * np.uint32(_SLOPE_FACTOR) >> 16
    channels = []
    for sixths in (5, 3, 1):
        angle = (hue + sixths * _SIXTH) % HUES
        steps = np.minimum(angle, 4 * _SIXTH - angle).clip(0, _SIXTH)
        fall_in_128ths = slope.astype(np.int32) * steps >> 5
        channels.append((value * 128 - fall_in_128ths) >> 7)
    return np.dstack(channels).astype(np.uint8)


def _gained(levels: Array, gain: float) -> Array:
    return np.minimum(levels * int(gain * GAIN_UNIT) // GAIN_UNIT, 255)


def change_hsv(image: Array, values: Array) -> Array:
    """On an HWC image. `values` are what the hue gains, and the factors of saturation and value."""
    if image.shape[2] not in (1, 3) or image.dtype != np.uint8:
        raise ValueError(
            f"RandomHSV needs 1 or 3 channels of uint8, not {image.shape[2]} of {image.dtype}. Put "
            "the step before ToTensor, or convert the image in a function of your own before it."
        )
    if image.shape[2] == 1:
        return _gained(image.astype(np.int32), values[2]).astype(np.uint8)
    hue, saturation, value = _to_hsv(image)
    return _to_rgb(hue + int(values[0]), _gained(saturation, values[1]), _gained(value, values[2]))
