"""Executing a plan on 8-bit images, each by the fastest backend that supports it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Callable

import numpy as np

from ..base.types import Allocator, Array
from ..errors import BadRecordError
from ..native.structs import Placement, Progress
from .backends import device, native, opencv
from .depth import fill_value
from .encoded import DecodedImage, Decoding, EncodedImage
from .formats import ImageError
from .job import (
    Item,
    Job,
    filling_items,
    groups_of,
    lay_over,
    mixing_items,
    pad_into_row,
    separate_items,
)
from .mixing import Mix
from .output import OutputLUT, output_lut
from .packed_plan import PackedPlan
from .plan import RenderPlan

_ALIGNMENT = 64

_Form = tuple[tuple[int, ...], np.dtype[Any]]  # an array's shape and type

# Gives one of a job's images by its number, or raises what is wrong with it.
Fetch = Callable[[int], "EncodedImage | DecodedImage"]
# Calls a function for each of some numbers, perhaps on several threads.
ForEach = Callable[[Callable[[int], None], Sequence[int]], None]


def render_array(cut: Callable[[opencv.Window], Array], plan: RenderPlan, slot: int) -> Array:
    """One image of any type, whose HWC pixels `cut` gives, into a new array."""
    return opencv.render(cut, plan, slot, native.KERNELS)


def render_pixels(pixels: Array, plan: RenderPlan) -> Array:
    """One HWC image of any type, and a plan for it alone, into a new array."""
    if native.is_quicker(pixels, plan):
        return native.rendered(pixels, plan)
    return render_array(pixels.__getitem__, plan, 0)


def padded_size(sizes: Array, multiple: int) -> tuple[int, int]:
    """The least (width, height) that holds images of `sizes`, and is a multiple of that number."""
    width, height = (-(sizes.max(axis=0) // -multiple) * multiple).tolist()
    return width, height


def _in_one_block(forms: Sequence[_Form], empty: Allocator) -> list[Array]:
    """An array of each shape and type."""
    if len(forms) == 1:
        return [empty(*forms[0])]
    sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in forms]
    starts = list(accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0))
    block = empty((starts[-1],), np.dtype(np.uint8))
    return [
        block[start : start + size].view(dtype).reshape(shape)
        for start, size, (shape, dtype) in zip(starts, sizes, forms)
    ]


class Renderer:
    """Makes the jobs for some planned images, and does what the extension leaves of them.

    `plans` has a plan for each view. `native` says for each image whether the extension can execute
    them all, and `uniform` whether all the images of each view have one size. `channels` are
    those of the decoded images, and have to be given with flag=-1.
    """

    def __init__(
        self, plans: Sequence[RenderPlan], decoding: Decoding, channels: int | None = None
    ) -> None:
        self.plans, self.channels = plans, channels or decoding.channels
        self.luts = [output_lut(one.conversions, self.channels, one.planar) for one in plans]
        self.native = np.logical_and.reduce(list(map(native.supports, plans)))
        self._are_all_native = bool(self.native.all())
        reduced = decoding.is_reduced
        self.packed = tuple(
            PackedPlan.of(plan, lut, reduced=reduced) for plan, lut in zip(plans, self.luts)
        )
        sizes = [plan.size for plan in plans]
        self.uniform = all(len(one) == 1 or (one[1:] == one[:-1]).all() for one in sizes)
        # The shape and type of every image, if there is one view and one shape.
        is_simple = self.uniform and len(plans) == 1
        self._form = (self._shapes(0)[0], self.luts[0].dtype) if is_simple else None

    @property
    def reductions(self) -> Array:
        """For each JPEG: the extension decodes it at 1 / this of its size."""
        return np.minimum.reduce([packed.passes["reduction"][:, 0] for packed in self.packed])

    def _shapes(self, slot: int) -> list[tuple[int, ...]]:
        return [lut.shape(*plan.size[slot].tolist()) for plan, lut in zip(self.plans, self.luts)]

    def sizes_in_bytes(self, slot: int) -> list[int]:
        """The size of each view of one image."""
        shapes = zip(self._shapes(slot), self.luts)
        return [math.prod(shape) * lut.dtype.itemsize for shape, lut in shapes]

    def allocate(self, slots: slice, empty: Allocator) -> list[Array]:
        """An array for each view of images that have one shape. They lie in one block."""
        count = slots.stop - slots.start
        if form := self._form:
            return [empty((count, *form[0]), form[1])]
        shapes = zip(self._shapes(slots.start), self.luts)
        return _in_one_block([((count, *shape), lut.dtype) for shape, lut in shapes], empty)

    def separate_job(self, slots: slice, empty: Allocator) -> Job:
        """The job that gives each image an output of one row, view by view, in one block."""
        forms = [
            ((1, *lut.shape(*size)), lut.dtype)
            for plan, lut in zip(self.plans, self.luts)
            for size in plan.size[slots].tolist()
        ]
        items = separate_items(slots.stop - slots.start, len(self.plans))
        return self.job_of(items, slots, _in_one_block(forms, empty))

    def padded_job(self, slots: slice, empty: Allocator, multiple: int, fill: float) -> Job:
        """The job that gives each view an output of its `padded_size`. All must have one type."""
        count = slots.stop - slots.start
        forms = [
            ((count, *lut.shape(*padded_size(plan.size[slots], multiple))), lut.dtype)
            for plan, lut in zip(self.plans, self.luts)
        ]
        padding = fill_value(fill, self.luts[0].dtype).reshape(1)
        return self.job(slots, _in_one_block(forms, empty))._replace(padding=padding)

    def job(self, slots: slice, outputs: Sequence[Array], mix: Mix | None = None) -> Job:
        """The job that fills `outputs`, as `allocate` gives them. Only one view can be mixed."""
        count = slots.stop - slots.start
        if mix is None:
            return self.job_of(filling_items(count, len(self.plans)), slots, outputs)
        (plan,) = self.plans
        width, height = plan.size[slots.start].tolist()
        return self.job_of(mixing_items(count, mix, width, height), slots, outputs)

    def job_of(self, items: Array, slots: slice, outputs: Sequence[Array]) -> Job:
        """The job of any items, whose image 0 is the first of `slots`."""
        progress = np.zeros(slots.stop - slots.start, np.uint8)
        supported = None if self._are_all_native else self.native[slots]
        return Job(items, self.packed, slots.start, tuple(outputs), progress, supported)

    def render_left(
        self, job: Job, left: Sequence[int], fetch: Fetch, for_each: ForEach
    ) -> dict[int, Exception]:
        """Complete the images that `Running.left` lists, with their overlays, such as mixing.

        It passes over those that are done, so it can be called again when the list has grown.
        Returns the BadRecordError or ImageError of each image that failed. Such an image and those
        that share an output with it stay in `job.unfinished`, and unmixed. All others ARE mixed.
        """
        if not left:
            return {}
        progress = job.progress.tolist()
        unfinished = [image for image in left if progress[image] != Progress.DONE]
        items = job.items_of(unfinished)
        places = self._places(job, items)
        errors: dict[int, Exception] = {}

        def render(image: int) -> None:
            try:
                self._render(fetch(image), job.first_slot + image, places.get(image, {}))
            except (BadRecordError, ImageError) as error:
                errors[image] = error

        for_each(render, [image for image in unfinished if progress[image] == Progress.WAITING])
        held_back = set(errors)
        if job.padding is not None:
            for item in items:
                pad_into_row(job, item, places[item.image][item.plan])
        if any(item.placement != Placement.FILL for item in items):
            for group in groups_of(items):
                images = {item.image for item in group}
                if images.isdisjoint(errors):
                    lay_over(job, group, places)
                else:
                    held_back |= images
        job.progress[[image for image in unfinished if image not in held_back]] = Progress.DONE
        return errors

    def _places(self, job: Job, items: Sequence[Item]) -> dict[int, dict[int, Array]]:
        """By image and plan, where to render: into the row that it fills, or else a new array."""
        places: dict[int, dict[int, Array]] = {item.image: {} for item in items}
        for item in items:
            if item.placement == Placement.FILL and job.padding is None:
                places[item.image][item.plan] = job.outputs[item.output][item.row]
        for item in items:
            if item.plan not in places[item.image]:
                shape = self._shapes(job.first_slot + item.image)[item.plan]
                places[item.image][item.plan] = np.empty(shape, self.luts[item.plan].dtype)
        return places

    def _render(
        self, image: EncodedImage | DecodedImage, slot: int, outs: dict[int, Array]
    ) -> None:
        """Decode one image once, and render it into the array of each plan."""
        if not outs:
            return
        if not self.native[slot] or image.is_array:
            cut = image.decode if len(outs) == 1 else image.decode().__getitem__
            for number, out in outs.items():
                opencv.render(cut, self.plans[number], slot, native.KERNELS, out)
            return
        views = [(self.packed[number], slot, out) for number, out in outs.items()]
        if isinstance(image, EncodedImage) and image.is_upright_jpeg:
            image.render_jpeg(views)
        else:
            native.render_levels(image.decode(), views)


suits_a_device = device.supports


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
