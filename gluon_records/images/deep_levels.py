"""Telling 16-bit images that would be nearly black as 8-bit ones."""

from __future__ import annotations

import numpy as np

from ..base.types import Array

# Conversion keeps the upper 8 bits, so such values stay in the darkest quarter of the levels.
DARK_BELOW = 16384


def is_dark_16_bit(pixels: Array) -> bool:
    """Whether an HWC image has 16 bits and uses at most 14, as a 12-bit sensor's does.

    Alpha, which the conversion drops, does not count.
    """
    if pixels.dtype != np.uint16:
        return False
    has_alpha = pixels.ndim == 3 and pixels.shape[2] in (2, 4)
    colours = pixels[..., :-1] if has_alpha else pixels
    return int(colours.max(initial=0)) < DARK_BELOW
