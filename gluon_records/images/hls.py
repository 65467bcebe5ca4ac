"""Shifting colours in OpenCV's 8-bit HLS. native/src/kernels/loops/hls.h does the same."""

from __future__ import annotations

import numpy as np

from ..base.types import Array

_F = np.float32
_LEVEL = _F(1) / _F(255)


def _to_hls(image: Array) -> list[Array]:
    red, green, blue = image.transpose(2, 0, 1).astype(_F) * _LEVEL
    high, low = np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)
    extent, total, grey = high - low, high + low, (high == low).astype(_F)
    rise = np.where(high == red, green - blue, np.where(high == green, blue - red, red - green))
    start = np.where(high == red, _F(0), np.where(high == green, _F(120), _F(240)))
    degrees = rise * (_F(60) / (extent + grey)) + start
    degrees += _F(360) * (degrees < 0).astype(_F)
    saturation = extent / (np.minimum(total, _F(2) - high - low) + grey)
    return [degrees * _F(0.5), total * _F(0.5) * _F(255), saturation * _F(255)]


def shift_hls(image: Array, shifts: Array) -> Array:
    """On an HWC image. The hue, from 0 to 180, is clipped like the others, as MXNet clips it."""
    if image.shape[2] not in (1, 3) or image.dtype != np.uint8:
        raise ValueError(
            f"random_h, random_s and random_l need 1 or 3 channels of uint8, not {image.shape[2]} "
            f"of {image.dtype}. Leave them out."
        )
    if image.shape[2] == 1:
        return image
    hue, lightness, saturation = (
        (np.rint(plane) + _F(shift)).clip(0, most)
        for plane, shift, most in zip(_to_hls(image), shifts, (180, 255, 255))
    )
    reach = np.minimum(lightness, 255 - lightness) * saturation * _LEVEL
    # From -15, where the hue is far from a channel's own, to 15, where it is near.
    nearness = [(np.abs((hue + turn) % 180 - 90) - 45).clip(-15, 15) for turn in (0, 120, 60)]
    step = reach * (_F(1) / _F(15))
    return np.dstack([np.rint(lightness + step * one) for one in nearness]).astype(np.uint8)
