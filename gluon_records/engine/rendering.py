"""The pixels of one field: planning its images, and having the back ends render them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any, Callable

import numpy as np

from ..base.clock import Clock
from ..base.types import Allocator, Views
from ..base.workers import CALLER, Workers
from ..errors import BadRecordError
from ..images.backends import native
from ..images.fills import fills_with_levels
from ..images.formats import ImageError
from ..images.mixing import Mix
from ..images.plan import RenderPlan
from ..images.renderer import Renderer, Undecoded, render_array, suits_a_device, suits_any_decoder
from ..native.structs import Filter
from ..sources.image_column import ImageColumn
from ..transforms.fusion import fuse
from ..transforms.program import Program
from .ragged import Ragged

Errors = dict[int, BadRecordError]


def _renderer_for(column: ImageColumn, plans: Sequence[RenderPlan]) -> Renderer | None:
    if column.decoding.flag >= 0:
        return Renderer(plans, column.decoding)
    # Steps that do not fit such images are left to the first sample, which the error then names.
    channels = column.common_channels()
    if channels and all(map(fills_with_levels, plans)):
        with contextlib.suppress(ValueError):
            return Renderer(plans, column.decoding, channels)
    return None


class PlannedImages:
    """A column of images, with as many of the first `stop` steps as fit into a plan.

    Attributes:
        fused: How many steps that is.
        plans: One for each view, or else one.
        renderer: None with flag=-1, unless the headers show that all the images have 8 bits, and
            all have one channel or all have three.
    """

    def __init__(self, column: ImageColumn, program: Program, stop: int, clock: Clock) -> None:
        self.column, self.clock = column, clock
        self.fused, self.plans, self.has_views = fuse(program, stop)
        self.is_fully_fused = self.fused == len(program.steps)
        self.plan = self.plans[0]
        self.renderer = _renderer_for(column, self.plans)
        column.prepare(self.renderer, clock)

    @property
    def has_one_type(self) -> bool:
        """Whether all results have one type and one number of channels."""
        return self.renderer is not None

    @property
    def uniform(self) -> bool:
        """Whether all results have one shape and type."""
        return self.renderer is not None and self.renderer.uniform

    def has_one_size(self, slots: slice) -> bool:
        """Whether the results of those slots have, in each view."""
        return all((plan.size[slots] == plan.size[slots.start]).all() for plan in self.plans)

    @property
    def image_bytes(self) -> int:
        """The size of one sample's results, or of the largest's, if they have one type."""
        assert self.renderer
        largest = 0 if self.renderer.uniform else int(self.plan.size.prod(axis=1).argmax())
        return sum(self.renderer.sizes_in_bytes(largest))

    @property
    def suits_a_device(self) -> bool:
        """Whether a GPU can do all the steps."""
        return self.is_fully_fused and not self.has_views and suits_a_device(self.plan)

    def image(self, slot: int) -> Any:
        """Render one image by itself, and return it or its views. Raises if it is bad."""
        if slot in self.column.errors:
            raise self.column.errors[slot]
        if self.renderer is None:
            return self.clock.timed("decoding", self._of_any_type, slot)
        images, errors = Rendering(self, slice(slot, slot + 1), np.empty, CALLER).finish()
        if errors:
            raise errors.pop(0)
        return Views(view[0] for view in images) if self.has_views else images[0]

    def _of_any_type(self, slot: int) -> Any:
        try:
            image = self.column.decodable(slot)
            if self.has_views:
                cut = image.decode().__getitem__
                return Views(render_array(cut, plan, slot) for plan in self.plans)
            if self.fused:
                return render_array(image.decode, self.plan, slot)
            pixels = image.decode()
            return pixels if pixels.flags.writeable else pixels.copy()
        except ImageError as error:
            raise self.column.named(slot, error) from None

    def undecoded(self, slots: slice) -> Undecoded | None:
        """Return the images for a device to decode, or None if our decoder has to name a fault."""
        assert self.renderer
        jpegs, finished = {}, {}
        is_bilinear = np.isin(self.plan.passes[0].filters, [Filter.BILINEAR, Filter.ANTIALIASED])
        try:
            for row, image in enumerate(self.column.all_encoded(slots)):
                slot = slots.start + row
                if is_bilinear[slot] and suits_any_decoder(image):
                    jpegs[row] = np.frombuffer(bytearray(image.data), np.uint8)
                else:
                    finished[row] = self.image(slot)
        except (BadRecordError, ImageError):
            return None
        plan, sizes = self.plan.select(slots), self.column.sizes[slots]
        return Undecoded(jpegs, finished, sizes, plan, self.renderer.luts[0])


class Rendering:
    """The job that fills an array with the images of `slots`, which have one shape.

    With `ragged` they may differ, and each gets an array of its own, or they are padded with the
    value `padding`.

    Making one hands the job to the extension. What that cannot take, or fails on, `finish` does
    in Python.

    Attributes:
        is_mixed: Whether the job mixes the images, as `mix` says.
        needs_python: Whether there are pixels for Python to make, as far as is known yet.
        seconds: What the extension's threads have spent on it, once they have ended.
    """

    seconds = 0.0
    _has_ended = False

    def __init__(
        self,
        images: PlannedImages,
        slots: slice,
        empty: Allocator,
        workers: Workers,
        mix: Mix | None = None,
        *,
        ragged: Ragged | None = None,
        padding: float = 0,
    ) -> None:
        assert images.renderer
        self._images, self._renderer, self._workers = images, images.renderer, workers
        self._first_slot = slots.start
        self._is_listed, self.is_mixed = ragged is not None and not ragged.pads, False
        if ragged is None:
            outputs = self._renderer.allocate(slots, empty)
            self.is_mixed = bool(mix and not images.has_views and mix.suits(outputs[0].dtype))
            self._job = self._renderer.job(slots, outputs, mix if self.is_mixed else None)
        elif ragged.pads:
            self._job = self._renderer.padded_job(slots, empty, ragged.multiple, padding)
        else:
            self._job = self._renderer.separate_job(slots, empty)
        self._leaves_mixing = mix is not None and not self.is_mixed
        found = images.column.for_extension(slots)
        self._running = native.submit(self._job, found, workers.native_pool)
        self.needs_python = self._leaves_mixing or bool(self._running.left)

    def wait(self, seconds: float) -> bool:
        """Whether the extension ends its part within that time."""
        running = self._running
        if not self._has_ended and running.wait(seconds):
            self._has_ended = True
            self.needs_python = self._leaves_mixing or bool(running.left)
            self.seconds = running.reading_seconds + running.rendering_seconds
            if self.seconds:
                self._images.clock.add("reading", running.reading_seconds)
                self._images.clock.add("decoding", running.rendering_seconds)
        return self._has_ended

    def finish(self) -> tuple[Any, Errors]:
        """Return the images, or those of each view, and the errors by row. Those rows are unset."""
        known_at_once = self._running.left
        errors = self._render_in_python(known_at_once) if known_at_once else {}
        while not self._has_ended:
            self.wait(60)
        if len(self._running.left) > len(known_at_once):
            failed = sorted(set(self._running.left).difference(known_at_once))
            errors.update(self._render_in_python(failed))
        outputs: Sequence[Any] = self._job.outputs
        if self._is_listed:
            images, count = [output[0] for output in outputs], self._job.image_count
            outputs = [images[start : start + count] for start in range(0, len(images), count)]
        return Views(outputs) if self._images.has_views else outputs[0], errors

    def _render_in_python(self, rows: Sequence[int]) -> Errors:
        errors = {}
        failures = self._renderer.render_left(self._job, rows, self._fetch, self._for_each)
        for row, error in failures.items():
            if isinstance(error, ImageError):
                error = self._images.column.named(self._first_slot + row, error)
            assert isinstance(error, BadRecordError)
            errors[row] = error
        return errors

    def _fetch(self, row: int) -> Any:
        images = self._images
        return images.clock.timed("reading", images.column.decodable, self._first_slot + row)

    def _for_each(self, render: Callable[[int], None], rows: Sequence[int]) -> None:
        self._workers.for_each(partial(self._images.clock.timed, "decoding", render), rows)
