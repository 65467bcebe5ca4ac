"""The values that a plan brings into its images from outside them."""

from __future__ import annotations

import numpy as np

from ..base.types import Array
from ..native.structs import WARPS
from .padding import unpacked_fills
from .plan import RenderPlan


def fills_of(plan: RenderPlan) -> Array:
    """Those of its padding, and those of its warps, which may yet stay inside the images."""
    fills = []
    for one in (*plan.passes, *plan.float_passes):
        is_padded = (one.geometry.keep_size != one.geometry.size).any(axis=1)
        fills.append(unpacked_fills(one.fills[is_padded]).ravel())
        fills += [values[WARPS.holds(kinds), 6:9].ravel() for kinds, values in one.operations]
    return np.concatenate(fills)


def fills_with_levels(plan: RenderPlan) -> bool:
    """Whether an 8-bit image can hold them all."""
    fills = fills_of(plan)
    return bool(((fills >= 0) & (fills <= 255)).all())
