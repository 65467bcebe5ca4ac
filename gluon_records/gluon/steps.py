"""The steps whose Gluon form differs from that in `gluon_records.transforms`."""

from __future__ import annotations

from typing import Any

from .. import transforms
from ..transforms.arguments import Size


class RandomCrop(transforms.RandomCrop):
    """Cut out a box at a random place. A smaller image is cropped to that shape and enlarged.

    Args:
        size: One number for a square, or (width, height).
        pad: How many pixels to add first: one number for every side, (top, bottom, left, right),
            or ((top, bottom), (left, right), (0, 0)) as for `numpy.pad`. None adds none.
        pad_value: Their level, from 0 to 255.
        interpolation: The filter that enlarges, as for `Resize`.
    """

    def __init__(
        self, size: Size, pad: Any = None, *, pad_value: int = 0, interpolation: Any = 1
    ) -> None:
        super().__init__(size, pad, pad_value=pad_value, interpolation=interpolation)
