"""Overwriting boxes of a finished image. native/src/render/erase.c draws the same values."""

from __future__ import annotations

from functools import lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from ..base.rng import hashed
from ..base.types import Array
from .output import Conversion, converted

_QUANTILES = 4096


class Erasure(NamedTuple):
    """`boxes` is (images, boxes of each, the fields of `structs.ERASED_BOX`)."""

    boxes: Array
    values: tuple[float, ...] | None  # one, or one for each channel; None for normal noise
    per_pixel: bool
    after: int = 0  # how many of the plan's conversions come before it

    def table(self, conversions: tuple[Conversion, ...], channels: int, dtype: Any) -> Array:
        """For each channel, the finished values that are drawn from. `dtype` is the source's."""
        return _table(self.values, conversions, self.after, channels, np.dtype(dtype))

    def apply(self, image: Array, slot: int, table: Array) -> None:
        """On an HWC image, in place."""
        channels = np.arange(len(table), dtype=np.int64)
        for x, y, width, height, seed in self.boxes[slot].tolist():
            if self.per_pixel:
                rows = channels * height + np.arange(height)[:, None, None]
                columns = np.arange(width)[:, None]
                bits = hashed(np.uint64(seed), (rows << 32) + columns // 4)
                bits >>= (columns % 4 * 16).astype(np.uint64)
            else:
                bits = hashed(np.uint64(seed), channels)
            picks = bits.astype(np.int64) & table.shape[1] - 1
            image[y : y + height, x : x + width] = table[channels, picks]


@lru_cache(maxsize=16)
def _table(
    values: tuple[float, ...] | None,
    conversions: tuple[Conversion, ...],
    after: int,
    channels: int,
    dtype: np.dtype[Any],
) -> Array:
    dtype = converted(np.zeros((1, channels), dtype), conversions[:after]).dtype
    if values is None:
        if dtype.kind != "f":
            raise ValueError(f"RandomErasing's noise needs floats, not {dtype}: put it last.")
        rows = [[NormalDist().inv_cdf((n + 0.5) / _QUANTILES)] for n in range(_QUANTILES)]
    elif len(values) in (1, channels):
        rows = [list(values)]
    else:
        raise ValueError(f"RandomErasing has {len(values)} values for {channels} channels.")
    table = (np.array(rows) + np.zeros(channels)).astype(dtype)
    if dtype.kind != "f" and (np.abs(table - np.array(rows)) >= 1).any():
        raise ValueError(f"RandomErasing's value {values} does not fit an image of {dtype}.")
    return np.ascontiguousarray(converted(table, conversions[after:]).T)
