"""The middle of the route: planning some images, and then reading, decoding and rendering them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import native
from ..base.caching import cached_property
from ..base.clock import Clock
from ..base.types import Allocator, Views
from ..base.workers import CALLER, Workers
from ..errors import BadRecordError
from ..images.formats import ImageError
from ..images.mixing import Mix
from ..images.renderer import Renderer, Undecoded, render_array, suits_a_device, suits_any_decoder
from ..native.structs import FILE, Filter
from ..storage.interface import LentFiles
from ..transforms.fusion import fuse
from ..transforms.program import Program
from .image_batch import ImageBatch

_NO_FILES = LentFiles(np.empty(0, FILE), b"\0", None)  # for a job that a cache serves alone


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

    @cached_property
    def lent(self) -> LentFiles:
        return self.batch.catalog.storage.lend() or _NO_FILES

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
    _job: object | None = None
    _left: Sequence[int] = ()
    _failed: Sequence[int] = ()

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
        refs, cache, how = images.refs[slots], None, None
        if not images.all_native:
            refs, cache = images.batch.for_extension(slots, refs)
            self._left = np.flatnonzero(refs["width"] == 0).tolist()
        # The rows that the extension has left to Python, as far as is known yet.
        self.unmixed = self._left
        if mix and not images.has_views and (mix.centre or self._outs[0].dtype == np.float32):
            how = bool(mix.centre), mix.share, mix.box(*images.plan.size[slots.start].tolist())
        elif mix:
            self.unmixed = range(len(refs))
        if len(self._left) < len(refs):
            views = self._renderer.views(slots, self._outs)
            self._job = native.core.submit(
                workers.native_pool, images.lent, refs, views, how, cache, images.batch.seek_index
            )

    def wait(self, seconds: float) -> bool:
        """Whether the extension has done its part."""
        if self._job is not None and (ended := native.core.wait(self._job, seconds)):
            undone, reading, decoding = ended
            if undone:
                self._failed = sorted(set(undone).difference(self._left))
                self.unmixed = sorted({*self.unmixed, *undone})
            self._job, self.seconds = None, reading + decoding
            self._images.clock.add("reading", reading)
            self._images.clock.add("decoding", decoding)
        return self._job is None

    def _alone(self, row: int) -> None:
        batch, slot, clock = self._images.batch, self._first + row, self._images.clock
        outs = [out[row] for out in self._outs]
        try:
            image = clock.timed("reading", batch.decodable, slot)
            clock.timed("decoding", self._renderer.render, image, slot, outs)
        except BadRecordError as error:
            self._errors[row] = error
        except ImageError as error:
            self._errors[row] = batch.named(slot, error)

    def finish(self) -> tuple[Any, dict[int, BadRecordError]]:
        """The images, or those of each view, and the errors by row. Those rows are left unset."""
        if self._left:
            self._workers.for_each(self._alone, self._left)
        while self._job is not None:
            self.wait(60)
        if self._failed:
            self._workers.for_each(self._alone, self._failed)
        return Views(self._outs) if self._images.has_views else self._outs[0], self._errors
