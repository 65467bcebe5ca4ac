"""What padding is filled with, as the one number that a plan keeps for each image.

A level is itself. A colour is packed, and marked with a bit that no level has. An image that has
not three channels takes a colour's first value, as it does in a warp.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Union

import numpy as np

from ..base.types import Array

# A level, a colour (red, green, blue), or an array with a colour for each image.
Fill = Union[int, Sequence[int], Array]

# native/src/render/plan.h unpacks these too.
_IS_COLOUR = 1 << 62
_SHIFTS = (0, 16, 32)
_HIGHEST = 0xFFFF


def packed_fill(fill: Fill) -> Array:
    """The number that stands for a level or a colour, or one for each of many colours."""
    colours = np.atleast_1d(fill)
    if colours.size and (colours == colours[..., :1]).all():
        return colours[..., 0].astype(np.int64)
    is_in_range = (colours >= 0) & (colours <= _HIGHEST) & (colours % 1 == 0)
    if colours.shape[-1] != 3 or not is_in_range.all():
        raise ValueError(
            f"The fill {fill} is neither one level nor a colour. A colour is three whole numbers "
            f"from 0 to {_HIGHEST}, for red, green and blue."
        )
    return _IS_COLOUR + (colours.astype(np.int64) << _SHIFTS).sum(axis=-1)


def unpacked_fills(fills: Array) -> Array:
    """A row of red, green and blue for each of some packed fills."""
    column = fills[:, None]
    return np.where(column >= _IS_COLOUR, column >> _SHIFTS & _HIGHEST, column)


def fill_levels(packed: int, channels: int) -> list[int]:
    """The level that a packed fill gives each channel of an image."""
    if packed < _IS_COLOUR:
        return [int(packed)] * channels
    colour = [int(packed) >> shift & _HIGHEST for shift in _SHIFTS]
    return colour if channels == 3 else colour[:1] * channels
