"""Finding the sizes of many stored images, from as few of their bytes as can be."""

from __future__ import annotations

import math

import numpy as np

from ..base.types import Array
from ..images.encoded import Decoding
from .image_files import ImageFiles
from .source import Sizes
from .stored_images import StoredImages

_FIRST_BYTES = 1 << 13  # what a slow storage is asked for at first, which holds most headers
_WHOLE_AT_ONCE = 64  # images


def sizes_of(files: ImageFiles, rows: Array, decoding: Decoding) -> Sizes:
    """The extension probes plain images. Python reads any other whole, a few at a time."""
    sizes, is_known = np.ones((len(rows), 2), np.int64), np.zeros(len(rows), bool)
    if decoding.native_turning is not None:
        held = files.holding(rows, _FIRST_BYTES, divisible=False)
        probed = StoredImages(held, rows, held.heads(rows, decoding.native_turning), decoding)
        sizes, is_known = probed.sizes, probed.is_plain
    others, errors = np.flatnonzero(~is_known), {}
    for start in range(0, len(others), _WHOLE_AT_ONCE):
        slots = others[start : start + _WHOLE_AT_ONCE]
        held = files.holding(rows[slots], None, divisible=False)
        heads = held.heads(rows[slots], decoding.native_turning)
        images = StoredImages(held, rows[slots], heads, decoding)
        images.open_others(heads, math.inf)
        sizes[slots] = images.sizes
        errors.update({int(slots[at]): error for at, error in images.errors.items()})
    return Sizes(sizes, errors)
