"""The middle of the route: planning some images, and then reading, decoding and rendering them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..base.caching import cached_property
from ..base.clock import Clock
from ..base.types import Allocator, Views
from ..base.workers import CALLER, Workers
from ..errors import BadRecordError
from ..images.backends import native
from ..images.formats import ImageError
from ..images.mixing import Mix
from ..images.renderer import Renderer, Undecoded, render_array, suits_a_device, suits_any_decoder
from ..native.structs import Filter
from ..storage.interface import LentFiles
from ..transforms.fusion import fuse
from ..transforms.program import Program
from .image_batch import ImageBatch


class PlannedImages:
    """The first `fused` steps of `program`, as a plan for each view. Threads may share one."""

    def __init__(self, batch: ImageBatch, program: Program, stop: int, clock: Clock) -> None:
        self.batch, self.program, self.clock = batch, program, clock
        self.fused, self.plans, self.has_views = fuse(program, stop)
        self.plan = self.plans[0]
        # With flag=-1, the type of the pixels is not known until they are decoded.
        self.renderer = Renderer(self.plans, batch.decoding) if batch.decoding.flag >= 0 else None
        self.refs = batch.refs.copy()  # with a width, those that the extension takes by itself
        self.refs["width"] *= self.renderer.native if self.renderer else False
        batch.prepare(self.renderer, clock)
        self.all_native = batch.keeps_refs and bool(self.refs["width"].all())
        self.ranges = batch.ranges()

    @cached_property
    def lent(self) -> LentFiles | None:
        return self.batch.catalog.storage.lend()

    @property
    def uniform(self) -> bool:
        """Whether all results have one shape and type."""
        return self.renderer is not None and self.renderer.uniform

    @property
    def image_bytes(self) -> int:
        assert self.renderer
        return sum(self.renderer.sizes_in_bytes(0))

    @property
    def suits_a_device(self) -> bool:
        whole = self.fused == len(self.program.steps)
        return whole and not self.has_views and suits_a_device(self.plan)

    def image(self, slot: int) -> Any:
        """A batch of one."""
        if slot in self.batch.errors:
            raise self.batch.errors[slot]
        if self.renderer is None:
            return self.clock.timed("decoding", self._of_any_type, slot)
        images, errors = Rendering(self, slice(slot, slot + 1), np.empty, CALLER).finish()
        if errors:
            raise errors.pop(0)
        return Views(view[0] for view in images) if self.has_views else images[0]

    def _of_any_type(self, slot: int) -> Any:
        try:
            image = self.batch.decodable(slot)
            if self.has_views:
                cut = image.decode().__getitem__
                return Views(render_array(cut, plan, slot) for plan in self.plans)
            if self.fused:
                return render_array(image.decode, self.plan, slot)
            pixels = image.decode()
            return pixels if pixels.flags.writeable else pixels.copy()
        except ImageError as error:
            raise self.batch.named(slot, error) from None

    def undecoded(self, slots: slice) -> Undecoded | None:
        """For a device to decode. None if a record is bad, since only our decoder can say how."""
        assert self.renderer
        jpegs, finished = {}, {}
        bilinear = np.isin(self.plan.passes[0].filters, [Filter.BILINEAR, Filter.ANTIALIASED])
        try:
            for slot, data in self.batch.read(np.arange(slots.start, slots.stop)):
                image = self.batch.encoded(slot, data if isinstance(data, bytes) else None)
                if bilinear[slot] and suits_any_decoder(image):
                    jpegs[slot - slots.start] = np.frombuffer(bytearray(image.data), np.uint8)
                else:
                    finished[slot - slots.start] = self.image(slot)
        except (BadRecordError, ImageError):
            return None
        plan, sizes = self.plan.select(slots), self.batch.sizes[slots]
        return Undecoded(jpegs, finished, sizes, plan, self.renderer.luts[0])


class Rendering:
    """Fills an array with the images of `slots`, which have one shape. Making one starts that.

    A record that the extension cannot take, or fails on, is done alone, in Python.
    """

    seconds = 0.0  # that the extension's threads have spent on it, once they have ended

    def __init__(
        self,
        images: PlannedImages,
        slots: slice,
        empty: Allocator,
        workers: Workers,
        mix: Mix | None = None,
    ) -> None:
        assert images.renderer
        self._images, self._renderer, self._workers = images, images.renderer, workers
        self._first, self._outs = slots.start, self._renderer.allocate(slots, empty)
        self._errors: dict[int, BadRecordError] = {}
        taken = cache = None
        if not images.all_native:
            taken, cache = images.batch.for_extension(slots, images.refs["width"][slots] > 0)
        self._job = self._renderer.job(slots, self._outs, mix)
        found = native.NativeImages(
            images.lent, images.ranges[slots], taken, cache, images.batch.seek_index
        )
        self._running, self._has_ended = native.submit(self._job, found, workers.native_pool), False
        # The rows that the extension has left to Python, as far as is known yet.
        self.unmixed: Sequence[int] = self._running.left

    def wait(self, seconds: float) -> bool:
        """Whether the extension has done its part."""
        if not self._has_ended and (running := self._running).wait(seconds):
            self._has_ended, self.unmixed = True, running.left
            self.seconds = running.reading_seconds + running.rendering_seconds
            if self.seconds:
                self._images.clock.add("reading", running.reading_seconds)
                self._images.clock.add("decoding", running.rendering_seconds)
        return self._has_ended

    def _alone(self, row: int) -> Any:
        return self._images.clock.timed("reading", self._images.batch.decodable, self._first + row)

    def _for_each(self, function: Any, rows: Sequence[int]) -> None:
        self._workers.for_each(partial(self._images.clock.timed, "decoding", function), rows)

    def _render(self, rows: Sequence[int]) -> None:
        failed = self._renderer.render_left(self._job, rows, self._alone, self._for_each)
        for row, error in failed.items():
            if isinstance(error, ImageError):
                error = self._images.batch.named(self._first + row, error)
            assert isinstance(error, BadRecordError)
            self._errors[row] = error

    def finish(self) -> tuple[Any, dict[int, BadRecordError]]:
        """The images, or those of each view, and the errors by row. Those rows are left unset."""
        self._render(early := self._running.left)
        while not self._has_ended:
            self.wait(60)
        if len(self._running.left) > len(early):
            self._render(sorted({*self._running.left} - {*early}))
        self.unmixed = self._job.unfinished if self._errors else ()
        return Views(self._outs) if self._images.has_views else self._outs[0], self._errors
