"""Executing a plan on 8-bit images, each by the fastest backend that supports it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Callable

import numpy as np

from ..base.types import Allocator, Array
from ..native.structs import Filter, Op
from .backends import native, opencv
from .encoded import DecodedImage, Decoding, EncodedImage
from .output import OutputLUT, output_lut
from .plan import RenderPlan

_ALIGNMENT = 64


def render_array(cut: Callable[[opencv.Window], Array], plan: RenderPlan, slot: int) -> Array:
    """One image of any type, whose HWC pixels `cut` gives, into a new array."""
    return opencv.render(cut, plan, slot, native.KERNELS)


def render_pixels(pixels: Array, plan: RenderPlan) -> Array:
    """One HWC image of any type, and a plan for it alone, into a new array."""
    if native.is_quicker(pixels, plan):
        return native.rendered(pixels, plan)
    return render_array(pixels.__getitem__, plan, 0)


class Renderer:
    """A plan for each view. `native` says, for each image, whether the extension can do all."""

    def __init__(self, plans: Sequence[RenderPlan], decoding: Decoding) -> None:
        self.plans, reduced = plans, decoding.method == "scaled"
        self.luts = [output_lut(one.conversions, decoding.channels, one.planar) for one in plans]
        self.native = np.logical_and.reduce(list(map(native.supports, plans)))
        self._packed = [native.PackedPlan.of(*pair, reduced) for pair in zip(plans, self.luts)]
        sizes = [plan.size for plan in plans]
        self.uniform = all(len(one) == 1 or (one[1:] == one[:-1]).all() for one in sizes)
        # Of every image, if there is one view and one shape.
        is_simple = self.uniform and len(plans) == 1
        self._form = (self._shapes(0)[0], self.luts[0].dtype) if is_simple else None

    @property
    def reductions(self) -> Array:
        """The extension decodes each JPEG at 1 / this of its size."""
        return np.minimum.reduce([packed.plans["reduction"][:, 0] for packed in self._packed])

    def _shapes(self, slot: int) -> list[tuple[int, ...]]:
        return [lut.shape(*plan.size[slot].tolist()) for plan, lut in zip(self.plans, self.luts)]

    def sizes_in_bytes(self, slot: int) -> list[int]:
        shapes = zip(self._shapes(slot), self.luts)
        return [math.prod(shape) * lut.dtype.itemsize for shape, lut in shapes]

    def allocate(self, slots: slice, empty: Allocator) -> list[Array]:
        """An array for each view of images that have one shape. They lie in one block."""
        count = slots.stop - slots.start
        if form := self._form:
            return [empty((count, *form[0]), form[1])]
        shapes = self._shapes(slots.start)
        if len(shapes) == 1:
            return [empty((count, *shapes[0]), self.luts[0].dtype)]
        sizes = [count * size for size in self.sizes_in_bytes(slots.start)]
        starts = list(accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0))
        block = empty((starts[-1],), np.dtype(np.uint8))
        return [
            block[start : start + size].view(lut.dtype).reshape(count, *shape)
            for start, size, shape, lut in zip(starts, sizes, shapes, self.luts)
        ]

    def views(self, slots: slice, outs: Sequence[Array]) -> tuple[native.View, ...]:
        if len(outs) == 1:
            return (self._packed[0].view(slots, outs[0]),)
        return tuple(packed.view(slots, out) for packed, out in zip(self._packed, outs))

    def render(self, image: EncodedImage | DecodedImage, slot: int, outs: Sequence[Array]) -> None:
        views = self.views(slice(slot, slot + 1), outs)
        if not self.native[slot] or image.is_array:
            cut = image.decode if len(outs) == 1 else image.decode().__getitem__
            for plan, out in zip(self.plans, outs):
                opencv.render(cut, plan, slot, native.KERNELS, out)
        elif isinstance(image, EncodedImage) and image.is_upright_jpeg:
            image.render_jpeg(views)
        else:
            native.render_levels(image.decode(), views)


def suits_a_device(plan: RenderPlan) -> bool:
    """Whether torch/backend.py has all the kinds of work that it holds."""
    first = plan.passes[0]
    plain = all(kinds.max() <= Op.SHIFT for kinds, _ in first.operations)
    as_pillow = (first.filters < int(Filter.CENTRED_NEAREST)).any()
    return plain and len(plan.passes) == 1 and not plan.erasure and not as_pillow


@dataclass(frozen=True)
class Undecoded:
    """A batch's images by slot: JPEGs that await the plan, and the others, finished."""

    jpegs: dict[int, Array]
    finished: dict[int, Array]
    sizes: Array
    plan: RenderPlan
    lut: OutputLUT


def suits_any_decoder(image: EncodedImage) -> bool:
    """Whether it is a JPEG that is whole, upright, and grey or colour."""
    cmyk = image.description is not None and image.description.kind == "CMYK"
    return image.is_upright_jpeg and not cmyk and image.data.endswith(b"\xff\xd9")
