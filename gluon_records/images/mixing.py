"""Mixing each image of a batch with its mirror in it. images/job.py does it for a job."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..base.types import Array

# The types that the extension can blend.
BLENDED_TYPES = np.dtype(np.float32), np.dtype(np.float16)
# NumPy 1 keeps float16 times a float32 number in float16, and the extension follows it.
ROUNDS_PRODUCTS = (np.ones(1, np.float16) * np.float32(1)).dtype == np.float16


def blended(own: Array, other: Array, share: float) -> Array:
    """`share` of one array and the rest of another. The shares are float32 or more."""
    kept, rest = np.array([share, 1 - share], np.result_type(own, np.float32))
    return own * kept + other * rest


class Mix(NamedTuple):
    """The images swap a box around `centre`, in fractions. Without one they are blended."""

    share: float  # that each keeps of itself
    centre: tuple[float, float] | None

    def box(self, width: int, height: int) -> tuple[int, int, int, int]:
        """As (x, y, width, height), clipped to the image."""
        if self.centre is None:
            return 0, 0, 0, 0
        spans = []
        for edge, centre in zip((width, height), self.centre):
            side = int(edge * math.sqrt(1 - self.share))
            start = int(centre * edge) - side // 2
            spans.append((max(start, 0), min(start + side, edge) - max(start, 0)))
        return spans[0][0], spans[1][0], spans[0][1], spans[1][1]

    def real_share(self, width: int, height: int) -> float:
        box = self.box(width, height)
        return self.share if self.centre is None else 1 - box[2] * box[3] / (width * height)

    def suits(self, dtype: np.dtype[Any]) -> bool:
        """Whether the extension can mix images of this type."""
        return self.centre is not None or dtype in BLENDED_TYPES

    def apply(self, images: Array) -> None:
        """Mix a batch of NHWC images in place."""
        x, y, width, height = self.box(*images.shape[2:0:-1])
        for row in range(len(images) // 2):
            first, second = images[row], images[-1 - row]
            if self.centre is None:
                new_first = blended(first, second, self.share)
                second[...] = blended(second, first, self.share)
                first[...] = new_first
            else:
                box = slice(y, y + height), slice(x, x + width)
                first[box], second[box] = second[box].copy(), first[box].copy()
