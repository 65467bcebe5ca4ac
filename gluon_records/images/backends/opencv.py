"""Executing plans with OpenCV and NumPy, on images of any type. It defines their meaning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable, NamedTuple

import cv2
import numpy as np

from ...base.forking import between_forks
from ...base.types import Array
from ...native.structs import Op, OpKind
from ..blur import blur
from ..colour import change_colour
from ..depth import OPENCV_TYPES, fill_value
from ..enhance import enhance
from ..hls import shift_hls
from ..output import OutputLUT, converted, output_lut
from ..padding import fill_levels
from ..plan import Pass, RenderPlan
from ..resampling import resized
from ..warp import warp

MOST_CHANNELS = 4
Window = tuple[slice, slice]  # rows and columns

_SAME_SIZE = {1: np.uint8, 2: np.int16, 4: np.int32, 8: np.float64}


def upright(image: Array, orientation: int) -> Array:
    """Turn stored pixels as EXIF says."""
    if orientation > 4:
        image = image.transpose(1, 0, 2)
    across, down = orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
    return np.ascontiguousarray(flipped(image, across, down))


def flipped(image: Array, across: int, down: int) -> Array:
    if across and image.dtype in OPENCV_TYPES and image.shape[2] <= 4 and image.size:
        # NumPy copies a reversed axis of pixels value by value.
        image, across = between_forks(cv2.flip, image, 1).reshape(image.shape), False
    return image[:: -1 if down else 1, :: -1 if across else 1]


# For each kind, the function that takes an image, an operation's number and its values.
_OPERATORS: dict[OpKind, Callable[[Array, int, Array], Array]] = {
    OpKind.NONE: lambda image, number, values: image,
    OpKind.GLUON_COLOUR: change_colour,
    OpKind.PILLOW_COLOUR: lambda image, number, values: enhance(image, number, values[0]),
    OpKind.HLS: lambda image, number, values: shift_hls(image, values),
    OpKind.BLUR: lambda image, number, values: blur(image, values),
    OpKind.WARP: warp,
    OpKind.OPENCV_ONLY_WARP: warp,
}


def operated(image: Array, operations: list[tuple[int, Array]]) -> Array:
    """An HWC image after some operations, each a number of `Op` and its values."""
    for number, values in operations:
        image = _OPERATORS[Op(number).kind](image, number, values)
    return image


class Kernels(NamedTuple):
    """The costly parts of a pass, for which another backend may stand in."""

    resized: Callable[[Array, int, int, int], Array] = resized
    operated: Callable[[Array, list[tuple[int, Array]]], Array] = operated


_OWN = Kernels()


def window(start: Sequence[int], size: Sequence[int]) -> Window:
    return slice(start[1], start[1] + size[1]), slice(start[0], start[0] + size[0])


def _execute_pass(cut: Callable[[Window], Array], one: Pass, slot: int, kernels: Kernels) -> Array:
    own = one.geometry.of(slot)
    if own.scaled_size == own.source_size and not any(own.source_flip):
        start = [source + keep for source, keep in zip(own.source_start, own.keep_start)]
        image = cut(window(start, own.keep_size))
    else:
        image = flipped(cut(window(own.source_start, own.source_size)), *own.source_flip)
        if own.scaled_size != own.source_size:
            width, height = own.scaled_size
            image = kernels.resized(image, width, height, int(one.filters[slot]))
        image = image[window(own.keep_start, own.keep_size)]
    image = flipped(image, *own.flip)
    if own.keep_size != own.size:
        fill = fill_value(fill_levels(one.fills[slot], image.shape[2]), image.dtype)
        padded = np.empty((own.size[1], own.size[0], image.shape[2]), image.dtype)
        padded[...] = np.tile(fill, (own.size[0], 1))  # whole rows, which NumPy copies quickly
        padded[window(own.margin, own.keep_size)] = image
        image = padded
    return kernels.operated(image, one.operations_of(slot))


def render(
    cut: Callable[[Window], Array],
    plan: RenderPlan,
    slot: int,
    kernels: Kernels = _OWN,
    out: Array | None = None,
) -> Array:
    """One image's plan, on the HWC pixels that `cut` gives. Only 8-bit ones can have an `out`."""
    source = None

    def first_cut(part: Window) -> Array:
        nonlocal source
        return (source := cut(part))

    image = _execute_pass(first_cut, plan.passes[0], slot, kernels)
    for one in plan.passes[1:]:
        image = _execute_pass(image.__getitem__, one, slot, kernels)
    source_type = image.dtype
    if plan.float_passes:
        image = converted(image, plan.early_conversions)
        for one in plan.float_passes:
            image = _execute_pass(image.__getitem__, one, slot, kernels)
    (height, width, channels), conversions = image.shape, plan.late_conversions
    # A table pays for two conversions, or to change the layout on the way.
    by_table = out is not None or plan.planar or len(conversions) > 1
    if by_table and image.dtype == np.uint8 and channels <= MOST_CHANNELS:
        lut = output_lut(conversions, channels, plan.planar)
        out = np.empty(lut.shape(width, height), lut.dtype) if out is None else out
        store(image, lut, out)
    else:
        values = converted(image, conversions)
        values = values.transpose(2, 0, 1) if plan.planar else values
        if out is not None:
            out[...] = values
        elif values.flags.c_contiguous and not np.may_share_memory(values, source):
            out = values
        else:
            out = np.array(values, order="C")
    if plan.erasure:
        table = plan.erasure.table(plan.conversions, channels, source_type)
        plan.erasure.apply(out.transpose(1, 2, 0) if plan.planar else out, slot, table)
    return out


def store(levels: Array, lut: OutputLUT, out: Array) -> None:
    """Write an HWC uint8 image to `out`, through the table and in its layout."""
    target = out.transpose(1, 2, 0) if lut.planar else out
    if lut.table is None:
        target[...] = levels
        return
    # A look-up only copies bits, so a type that OpenCV knows can stand in for any of its size.
    bits = _SAME_SIZE[out.itemsize]
    for channel, table in enumerate(lut.table.view(bits)):
        plane = between_forks(cv2.extractChannel, levels, channel)
        target.view(bits)[..., channel] = between_forks(cv2.LUT, plane, table)
