"""What becomes of an image's values at the end: their type, their scale and their layout."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..base.types import Array


class Rescaling(NamedTuple):
    """(value - mean) / deviation. Each is one number, or one for each channel."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]


class Conversion(Protocol):
    """Maps each value by itself, so that on 8-bit images it is a table. It never changes."""

    @property
    def _keeps_levels(self) -> bool:
        """Whether it takes only 8-bit images, and leaves their values."""

    def __hash__(self) -> int: ...

    def _convert(self, image: Array) -> Array:
        """`image` has its channels last, whatever its layout in memory."""

    def _guess_formulas(self, formulas: Array) -> None:
        """Set its part of (divisor, mean, deviation). A wrong guess only costs speed."""

    def _type_after(self, dtype: np.dtype[Any]) -> np.dtype[Any] | None:
        """The type that it makes of `dtype`. None if it does more than `_rescaling` and a cast."""

    def _rescaling(self) -> Rescaling | None:
        """What it does to float32 values before any cast, or None if it leaves them."""


def converted(image: Array, conversions: tuple[Conversion, ...]) -> Array:
    for conversion in conversions:
        image = conversion._convert(image)
    return image


class OutputLUT(NamedTuple):
    """The conversions of 8-bit levels. `table` is (channels, 256), or None to keep them."""

    channels: int
    planar: bool = False
    table: Array | None = None
    formulas: Array | None = None  # float32 (channels, 3): gr_formula in native/src/render/store.h

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return np.dtype(np.uint8) if self.table is None else self.table.dtype

    def shape(self, width: int, height: int) -> tuple[int, ...]:
        return (self.channels, height, width) if self.planar else (height, width, self.channels)


@lru_cache(maxsize=64)
def output_lut(conversions: tuple[Conversion, ...], channels: int, planar: bool) -> OutputLUT:
    """Its table gives the very numbers that the conversions would."""
    if not conversions:
        return OutputLUT(channels, planar)
    levels = np.arange(256, dtype=np.uint8)[:, None].repeat(channels, axis=1)
    with np.errstate(all="ignore"):  # the images may never hold the levels that overflow
        table = np.ascontiguousarray(converted(levels, conversions).T)
        formulas = np.array([[1, 0, 1]] * channels, np.float32)
        for conversion in conversions:
            conversion._guess_formulas(formulas)
    return OutputLUT(channels, planar, table, formulas)
