"""A plan as the structures that the extension reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.types import Array
from ..native.structs import GEOMETRY, OPERATION, PLAN, Filter, Subset
from .mixing import BLENDED_TYPES, ROUNDS_PRODUCTS
from .output import OutputLUT, output_lut
from .plan import Pass, RenderPlan
from .warp import opencv_warps_in_32nds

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


def _packed_passes(run: Sequence[Pass]) -> Array:
    passes = np.empty((len(run[0].filters), len(run)), PLAN)
    for number, one in enumerate(run):
        _pack_geometry(one.geometry, passes, number)
        column = passes[:, number]
        column["filter"], column["fill"], column["reduction"] = one.filters, one.fills, 1
        column["operation_count"] = len(one.operations)
    return passes


def _packed_operations(run: Sequence[Pass]) -> Array:
    listed = [operation for one in run for operation in one.operations]
    operations = np.zeros((len(run[0].filters), len(listed)), OPERATION)
    for column, (kinds, values) in zip(operations.T, listed):
        column["kind"], column["values"][:, : values.shape[1]] = kinds, values
    return operations


def _reductions(first: Pass) -> Array:
    shrinking = (first.geometry.source_size // first.geometry.scaled_size).min(axis=1)
    shrinking[~_REDUCING_FILTERS.holds(first.filters)] = 1
    return _REDUCTIONS[np.minimum(shrinking, 8)]


class PackedFloats(NamedTuple):
    """A plan's float passes, with the conversions on both sides of them."""

    passes: Array  # of PLAN
    operations: Array  # of OPERATION
    table: Array | None  # of the early conversions, as in an `OutputLUT`
    formulas: Array | None
    rescalings: Array  # float32: for each late conversion and channel, a mean and a deviation
    warps_in_32nds: bool

    @classmethod
    def of(cls, plan: RenderPlan, channels: int) -> PackedFloats:
        early = output_lut(plan.early_conversions, channels, True)
        late = [found for one in plan.late_conversions if (found := one._rescaling())]
        rescalings = np.empty((len(late), channels, 2), np.float32)
        for row, (mean, deviation) in zip(rescalings, late):
            row[:, 0], row[:, 1] = mean, deviation
        run = _packed_passes(plan.float_passes), _packed_operations(plan.float_passes)
        return cls(*run, early.table, early.formulas, rescalings, opencv_warps_in_32nds())


class PackedPlan(NamedTuple):
    """One plan for some images. Each array has a row for each of them."""

    image_count: int
    passes: Array  # of PLAN
    operations: Array  # of OPERATION
    erasure: tuple[Array, Array, bool] | None  # the boxes, their values, and whether per pixel
    lut: OutputLUT
    can_blend: bool
    rounds_products: bool = ROUNDS_PRODUCTS
    floats: PackedFloats | None = None

    @classmethod
    def of(cls, plan: RenderPlan, lut: OutputLUT, *, reduced: bool = False) -> PackedPlan:
        """If `reduced`, a JPEG is to be decoded as small as it can be without being enlarged."""
        passes = _packed_passes(plan.passes)
        if reduced:
            passes["reduction"][:, 0] = _reductions(plan.passes[0])
        erasure = None
        if plan.erasure:
            table = plan.erasure.table(plan.conversions, lut.channels, np.uint8)
            erasure = np.ascontiguousarray(plan.erasure.boxes), table, plan.erasure.per_pixel
        can_blend = lut.dtype in BLENDED_TYPES
        floats = PackedFloats.of(plan, lut.channels) if plan.float_passes else None
        operations = _packed_operations(plan.passes)
        return cls(len(passes), passes, operations, erasure, lut, can_blend, floats=floats)
