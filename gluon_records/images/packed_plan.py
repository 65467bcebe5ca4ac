"""A plan as the structures that the extension reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.types import Array
from ..native.structs import GEOMETRY, OPERATION, PLAN, Filter, Subset
from .output import OutputLUT
from .plan import Pass, RenderPlan

# By how much to reduce a JPEG as it is decoded, for each whole factor by which it shrinks.
_REDUCTIONS = np.array([1, 1, 2, 2, 4, 4, 4, 4, 8])
_REDUCING_FILTERS = Subset(
    [Filter.BILINEAR, Filter.ANTIALIASED, Filter.PILLOW_BILINEAR, Filter.PILLOW_BICUBIC]
)
_FEW = 128


def _pack_geometry(fields: Sequence[Array], passes: Array, number: int) -> None:
    kind: np.dtype[Any] = np.dtype(np.int64)
    if len(passes) > _FEW:  # NumPy is slow on rows of two, and quick on a column of 16-byte items
        kind = np.dtype(np.complex128)
        fields = [np.ascontiguousarray(field, np.int64).view(kind) for field in fields]
    items = passes.view(kind).reshape(*passes.shape, -1)
    np.concatenate(fields, axis=1, out=items[:, number, : len(GEOMETRY) * fields[0].shape[1]])


def _packed_passes(plan: RenderPlan) -> Array:
    passes = np.empty((len(plan.size), len(plan.passes)), PLAN)
    for number, one in enumerate(plan.passes):
        _pack_geometry(one.geometry, passes, number)
        column = passes[:, number]
        column["filter"], column["fill"], column["reduction"] = one.filters, one.fills, 1
        column["operation_count"] = len(one.operations)
    return passes


def _packed_operations(plan: RenderPlan) -> Array:
    listed = [operation for one in plan.passes for operation in one.operations]
    operations = np.zeros((len(plan.size), len(listed)), OPERATION)
    for column, (kinds, values) in zip(operations.T, listed):
        column["kind"], column["values"][:, : values.shape[1]] = kinds, values
    return operations


def _reductions(first: Pass) -> Array:
    shrinking = (first.geometry.source_size // first.geometry.scaled_size).min(axis=1)
    shrinking[~_REDUCING_FILTERS.holds(first.filters)] = 1
    return _REDUCTIONS[np.minimum(shrinking, 8)]


class PackedPlan(NamedTuple):
    """One plan for some images. Each array has a row for each of them."""

    image_count: int
    passes: Array  # of PLAN
    operations: Array  # of OPERATION
    erasure: tuple[Array, Array, bool] | None  # the boxes, their values, and whether per pixel
    lut: OutputLUT
    is_float32: bool

    @classmethod
    def of(cls, plan: RenderPlan, lut: OutputLUT, *, reduced: bool = False) -> PackedPlan:
        """If `reduced`, a JPEG is to be decoded as small as it can be without being enlarged."""
        passes = _packed_passes(plan)
        if reduced:
            passes["reduction"][:, 0] = _reductions(plan.passes[0])
        erasure = None
        if plan.erasure:
            table = plan.erasure.table(plan.conversions, lut.channels, np.uint8)
            erasure = np.ascontiguousarray(plan.erasure.boxes), table, plan.erasure.per_pixel
        is_float32 = lut.dtype == np.float32
        return cls(len(passes), passes, _packed_operations(plan), erasure, lut, is_float32)
