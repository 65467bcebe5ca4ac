"""Executing plans in the extension, on 8-bit images of one or three channels."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Callable, NamedTuple

import numpy as np

from ... import native
from ...base.types import Array
from ...native.structs import (
    FILE,
    NATIVE_OPERATIONS,
    NEAREST_FILTERS,
    OPERATION,
    PLAN,
    WARPS,
    Filter,
)
from ...storage.interface import LentFiles
from ..depth import fill_value
from ..float_support import has_float_kernels
from ..formats import ImageError, JpegWarning
from ..job import Job
from ..output import OutputLUT, output_lut
from ..packed_plan import PackedPlan
from ..plan import Operation, Pass, RenderPlan
from ..resampling import resized
from . import opencv

_NO_FILES = LentFiles(np.empty(0, FILE), b"\0", None)  # for a job that a cache serves alone

# A plan, the slot of one image in it, and the array that the image is rendered into.
View = tuple[PackedPlan, int, Array]


def has_kernels(one: Pass) -> Array:
    """A boolean for each image: whether the extension, where it is built, can execute the pass."""
    known = np.ones(len(one.filters), bool)
    for kinds, _ in one.operations:
        known &= NATIVE_OPERATIONS.holds(kinds)
    return known


def supports(plan: RenderPlan) -> Array:
    """A boolean for each image: whether the extension is there, and can execute all its plan."""
    has_the_rest = bool(native.core) and has_float_kernels(plan)
    return np.logical_and.reduce(list(map(has_kernels, plan.passes))) & has_the_rest


def probe(lent: LentFiles | None, ranges: Array, turning: int) -> Array:
    """Fill in the size and kind of the plain images among IMAGE_RANGEs, and say which they are.

    Those are the usual JPEGs and PNGs, unless they are to be turned by the `Turning` given.
    """
    if lent is None or not native.core:
        return np.zeros(len(ranges), bool)
    files = ranges["file"].copy()
    offsets = ranges["offset"] + ranges["image_start"]
    lengths = np.maximum(ranges["length"] - ranges["image_start"], 0)
    found = np.empty((len(ranges), 3), np.int64)
    is_plain = np.ones(len(ranges), bool)
    is_plain[native.core.probe_images(lent, files, offsets, lengths, found, turning)] = False
    for name, column in zip(("width", "height", "kind"), found.T):
        np.copyto(ranges[name], column, where=is_plain)
    return is_plain


class Tiling(NamedTuple):
    """Says that a job's images are canvases, on which other images lie as tiles."""

    bounds: Array  # canvas i has the tiles from `bounds[i]` up to `bounds[i + 1]`
    corners: Array  # each tile's (x, y) on its canvas. It may reach over the edge
    plan: PackedPlan  # resizes the tiles, and does nothing else
    first_slot: int  # tile i has the plan's slot `first_slot + i`
    fill: tuple[int, ...]  # three levels, for what no tile covers


class NativeImages(NamedTuple):
    """Where the extension finds a job's images. With `tiling`, `ranges` and `cache` have tiles."""

    lent: LentFiles | None  # the files, if it can read them
    ranges: Array  # an IMAGE_RANGE for each image. One that is taken has its width and height
    taken: Array | None = None  # a boolean for each: whether it may read it. None for all
    # (memory, places, owner). A row of `places` is the start of an image's entry in `memory`, or 0,
    # and the reduction at which it is kept. The job keeps `owner` alive.
    cache: tuple[Any, Array, object] | None = None
    seek_index: object = None  # a writable block that starts as zeros, and serves only these files
    tiling: Tiling | None = None


class Running:
    """The extension's part of a job. Dropping this cancels what it has not yet begun.

    `left` is the sorted list of the images that are left for `Renderer.render_left`, as far as is
    known yet. It can only grow, when `wait` finds that the work has ended. The extension never
    touches the outputs of those listed, so Python may begin on them at once.
    """

    reading_seconds = rendering_seconds = 0.0  # of all threads together, once the work has ended

    def __init__(self, handle: object | None, left: list[int]) -> None:
        self._handle, self.left = handle, left

    def wait(self, seconds: float) -> bool:
        """Whether the work has ended, within that time. Without a pool, it is done in this call."""
        if self._handle is None:
            return True
        ended = native.core.wait(self._handle, seconds)
        if ended is None:
            return False
        self.left, self.reading_seconds, self.rendering_seconds = ended
        self._handle = None
        return True


def _both(one: Array | None, other: Array | None) -> Array | None:
    if one is None or other is None:
        return other if one is None else one
    return one & other


def submit(job: Job, images: NativeImages, pool: object | None) -> Running:
    """Start all of a job that the extension can do, which may be nothing, on its `pool`."""
    has_source = images.lent is not None or images.cache is not None
    if not (native.core and has_source):
        return Running(None, list(range(job.image_count)))
    taken = _both(images.taken, job.supported)
    arguments = images.lent or _NO_FILES, images.ranges, taken, *images[3:]
    handle, left = native.core.submit(pool, job, arguments)
    return Running(handle if len(left) < job.image_count else None, left)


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
def _copying(size: tuple[int, int], corner: tuple[int, int], channels: int) -> PackedPlan:
    """Building this plan takes longer than decoding a thumbnail."""
    plans, kept = np.zeros(1, PLAN), (size[0] - corner[0], size[1] - corner[1])
    plans["source_start"], plans["filter"], plans["reduction"] = corner, int(Filter.BILINEAR), 1
    plans["source_size"] = plans["scaled_size"] = plans["keep_size"] = plans["size"] = kept
    plans.flags.writeable = False
    return PackedPlan(1, plans, np.empty((1, 0), OPERATION), None, OutputLUT(channels), False)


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
    render_jpeg(data, size, [(_copying(size, corner, channels), 0, out)], lenient)
    return out


def decode_png(data: bytes, size: tuple[int, int], channels: int, *, is_mask: bool) -> Array | None:
    """HWC, or None for a PNG that is damaged, irregular or of a rare kind."""
    out = np.empty(OutputLUT(channels).shape(*size), np.uint8)
    views = ((_copying(size, (0, 0), channels), 0, out),)
    return None if native.core.render(data, True, *size, views, False, is_mask) else out


def _takes(image: Array) -> bool:
    return bool(native.core) and image.dtype == np.uint8 and image.shape[2] in (1, 3)


def is_quicker(image: Array, plan: RenderPlan) -> bool:
    """Whether to give the extension all of one image's plan, in which there is more than a copy.

    Fills and warps are left to `opencv.render`, which refuses a fill that does not fit.
    """
    if not (_takes(image) and image.flags.c_contiguous and has_float_kernels(plan)):
        return False
    computes = plan.planar or bool(plan.float_passes)
    for one in plan.passes:
        kinds, own = [kinds.item() for kinds, _ in one.operations], one.geometry
        warps = any(kind in WARPS for kind in kinds)
        if one.fills.item() or warps:
            return False
        computes = computes or bool(kinds) or own.scaled_size.tolist() != own.source_size.tolist()
    return computes


def rendered(image: Array, plan: RenderPlan) -> Array:
    lut = output_lut(plan.conversions, image.shape[2], plan.planar)
    out = np.empty(lut.shape(*plan.size[0].tolist()), lut.dtype)
    render_levels(image, [(PackedPlan.of(plan, lut), 0, out)])
    return out


def _rendered(image: Array, edit: Callable[[RenderPlan], RenderPlan]) -> Array:
    return rendered(image, edit(RenderPlan.of_one(*image.shape[1::-1])))


def _resized(image: Array, width: int, height: int, interpolation: int) -> Array:
    is_quick_in_python = interpolation == Filter.BILINEAR or interpolation in NEAREST_FILTERS
    if _takes(image) and not is_quick_in_python:
        return _rendered(image, lambda plan: plan.resize(np.array([width, height]), interpolation))
    return resized(image, width, height, interpolation)


def _operated(image: Array, operations: list[tuple[int, Array]]) -> Array:
    has_all = all(kind in NATIVE_OPERATIONS for kind, _ in operations)
    if not (operations and has_all and _takes(image)):
        return opencv.operated(image, operations)
    for kind, values in operations:
        if kind in WARPS:
            fill_value(values[6:9], image.dtype)  # the extension would clip it
    own = [Operation.of(kind, values[None]) for kind, values in operations]
    return _rendered(image, lambda plan: plan.operate(*own))


# For an array, or a plan that the extension cannot execute whole: it does the parts that it can.
KERNELS = opencv.Kernels(_resized, _operated)
