"""Executing plans in the extension, on 8-bit images of one or three channels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Callable, NamedTuple

import numpy as np

from ... import native
from ...base.types import Array
from ...native.structs import FIRST_WARP, GEOMETRY, OPERATION, PLAN, Filter, Op
from ..depth import fill_value
from ..formats import ImageError, JpegWarning
from ..output import OutputLUT, output_lut
from ..plan import Operation, Pass, RenderPlan
from ..resampling import resized
from . import opencv

_REDUCTIONS = np.array([1, 1, 2, 2, 4, 4, 4, 4, 8])
_FEW = 128
_NEAREST = Filter.NEAREST, Filter.CENTRED_NEAREST, Filter.PILLOW_NEAREST

# Some images' plans, and the array that they are rendered into.
View = tuple[Any, ...]


def has_kernels(one: Pass) -> Array:
    """A boolean for each image: whether the extension, where it is built, can execute the pass."""
    known = one.filters <= int(Filter.BILINEAR)
    for kinds, _ in one.operations:
        known &= kinds <= int(Op.WARP)
    return known


def supports(plan: RenderPlan) -> Array:
    return np.logical_and.reduce(list(map(has_kernels, plan.passes))) & bool(native.core)


def _pack_geometry(fields: Sequence[Array], plans: Array, number: int) -> None:
    kind: np.dtype[Any] = np.dtype(np.int64)
    if len(plans) > _FEW:  # NumPy is slow on rows of two, and quick on a column of 16-byte items
        kind = np.dtype(np.complex128)
        fields = [np.ascontiguousarray(field, np.int64).view(kind) for field in fields]
    items = plans.view(kind).reshape(*plans.shape, -1)
    np.concatenate(fields, axis=1, out=items[:, number, : len(GEOMETRY) * fields[0].shape[1]])


class PackedPlan(NamedTuple):
    """A plan as the extension's structures."""

    plans: Array
    operations: Array
    erasure: tuple[Array, Array, bool] | None
    lut: OutputLUT

    @classmethod
    def of(cls, plan: RenderPlan, lut: OutputLUT, reduced: bool = False) -> PackedPlan:
        """If `reduced`, a JPEG is to be decoded as small as it can be without being enlarged."""
        plans = np.empty((len(plan.size), len(plan.passes)), PLAN)
        for number, one in enumerate(plan.passes):
            column = plans[:, number]
            _pack_geometry(one.geometry, plans, number)
            column["filter"], column["fill"], column["reduction"] = one.filters, one.fills, 1
            column["operation_count"] = len(one.operations)
        if reduced:
            geometry, filters = plan.passes[0][:2]
            shrinking = (geometry.source_size // geometry.scaled_size).min(axis=1)
            shrinking[np.isin(filters, _NEAREST)] = 1
            plans["reduction"][:, 0] = _REDUCTIONS[np.minimum(shrinking, 8)]
        listed = [operation for one in plan.passes for operation in one.operations]
        operations = np.zeros((len(plans), len(listed)), OPERATION)
        for column, (kinds, values) in zip(operations.T, listed):
            column["kind"], column["values"][:, : values.shape[1]] = kinds, values
        if not (erasure := plan.erasure):
            return cls(plans, operations, None, lut)
        table = erasure.table(plan.conversions, lut.channels, np.uint8)
        boxes = np.ascontiguousarray(erasure.boxes)
        return cls(plans, operations, (boxes, table, erasure.per_pixel), lut)

    def view(self, slots: slice, out: Array) -> View:
        """`out` has a row for each of `slots`."""
        erasure = self.erasure and (self.erasure[0][slots], *self.erasure[1:])
        return self.plans[slots], self.operations[slots], erasure, *self.lut, out


def render_jpeg(
    data: bytes, size: tuple[int, int], views: Sequence[View], lenient: bool = False
) -> None:
    """One decode, of just the pixels that the views need."""
    if damage := native.core.render(data, True, *size, tuple(views), lenient):
        raise (JpegWarning if damage[1] else ImageError)(f"holds a damaged JPEG: {damage[0]}")


def render_levels(image: Array, views: Sequence[View]) -> None:
    height, width, _ = image.shape
    if problem := native.core.render(np.ascontiguousarray(image), False, width, height, (*views,)):
        raise ValueError(problem[0])


@lru_cache(maxsize=256)
def _copying(size: tuple[int, int], corner: tuple[int, int]) -> Array:
    """Building this plan takes longer than decoding a thumbnail."""
    plans, kept = np.zeros(1, PLAN), (size[0] - corner[0], size[1] - corner[1])
    plans["source_start"], plans["filter"], plans["reduction"] = corner, int(Filter.BILINEAR), 1
    plans["source_size"] = plans["scaled_size"] = plans["keep_size"] = plans["size"] = kept
    plans.flags.writeable = False
    return plans


def decode_jpeg(
    data: bytes,
    size: tuple[int, int],
    channels: int,
    corner: tuple[int, int] = (0, 0),
    lenient: bool = False,
) -> Array:
    """HWC, from `corner` to the image's last pixel."""
    lut = OutputLUT(channels)
    out = np.empty(lut.shape(size[0] - corner[0], size[1] - corner[1]), np.uint8)
    render_jpeg(data, size, [(_copying(size, corner), b"", None, *lut, out)], lenient)
    return out


def _takes(image: Array) -> bool:
    return bool(native.core) and image.dtype == np.uint8 and image.shape[2] in (1, 3)


def is_quicker(image: Array, plan: RenderPlan) -> bool:
    """Whether to give the extension all of one image's plan, in which there is more than a copy.

    Fills and warps are left to `opencv.render`, which refuses a fill that does not fit.
    """
    if not (_takes(image) and image.flags.c_contiguous):
        return False
    computes = plan.planar
    for one in plan.passes:
        kinds, own = [kinds.item() for kinds, _ in one.operations], one.geometry
        warps = any(kind >= FIRST_WARP for kind in kinds)
        if one.filters.item() > Filter.BILINEAR or one.fills.item() or warps:
            return False
        computes = computes or bool(kinds) or own.scaled_size.tolist() != own.source_size.tolist()
    return computes


def rendered(image: Array, plan: RenderPlan) -> Array:
    lut = output_lut(plan.conversions, image.shape[2], plan.planar)
    out = np.empty(lut.shape(*plan.size[0].tolist()), lut.dtype)
    render_levels(image, [PackedPlan.of(plan, lut).view(slice(None), out)])
    return out


def _rendered(image: Array, edit: Callable[[RenderPlan], RenderPlan]) -> Array:
    return rendered(image, edit(RenderPlan.of_one(*image.shape[1::-1])))


def _resized(image: Array, width: int, height: int, interpolation: int) -> Array:
    if interpolation < 0 and interpolation not in _NEAREST and _takes(image):
        return _rendered(image, lambda plan: plan.resize(np.array([width, height]), interpolation))
    return resized(image, width, height, interpolation)


def _operated(image: Array, operations: list[tuple[int, Array]]) -> Array:
    if not (operations and _takes(image)) or any(op[0] > Op.WARP for op in operations):
        return opencv.operated(image, operations)
    for kind, values in operations:
        if kind >= FIRST_WARP:
            fill_value(values[6:9], image.dtype)  # the extension would clip it
    own = [Operation.of(kind, values[None]) for kind, values in operations]
    return _rendered(image, lambda plan: plan.operate(*own))


# For an array, or a plan that the extension cannot execute whole: it does the parts that it can.
KERNELS = opencv.Kernels(_resized, _operated)
