"""A run of records, read and planned, and decoded on demand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.clock import Clock
from ..base.types import Allocator, Array, Together
from ..errors import BadRecordError
from ..images.formats import ImageError
from ..images.plan import CannotPlan
from ..images.renderer import Renderer, Undecoded
from ..transforms.planner import Run, fuse
from ..transforms.points import aimed, needs_keys
from .sources import ImageSource


class ImageRows:
    """Threads may share one of these.

    `fused` counts the leading `steps` that decoding will carry out, and `planar` is their layout.
    `sizes` are the images' own, with a sound image's in the place of each that has failed.
    """

    def __init__(
        self,
        source: ImageSource,
        rows: Array,
        steps: Sequence[Any],
        streams: Array,
        clock: Clock,
        keys: Array | None = None,
        empty: Allocator = np.empty,
    ) -> None:
        self._source, self._rows = source, rows
        read = clock.timed("reading", source.read, rows, empty)
        self._images, self.labels, self.failures = clock.timed("decoding", source.open, rows, *read)
        self.fused, self.planar, self.uniform = 0, False, False
        self._run: Run | None = None
        self.renderer: Renderer | None = None
        self.sizes = sizes = self._images.sizes
        if len(self._images.failures) < len(rows):
            if self._images.failures:
                self.sizes = np.where(sizes, sizes, sizes[sizes[:, 0].argmax()])
            clock.timed("decoding", self._plan, steps, streams, keys)

    def _plan(self, steps: Sequence[Any], streams: Array, keys: Array | None) -> None:
        try:
            if needs_keys(steps):
                keys = self._source.keys[self._rows] if keys is None else keys
                steps = aimed(steps, keys, self.sizes, streams)
            run = self._run = fuse(steps, 0, self.sizes, streams)
        except CannotPlan:
            return  # the steps run one image at a time, and one that suits no image says so then
        self.fused, self.planar = run.length, run.planar
        decoding = self._source.decoding
        # With flag=-1, the type of the pixels is not known until they are decoded.
        if decoding.flag >= 0:
            self.renderer = Renderer(self._images, run.plan, run.values(decoding.channels))
            self.uniform = bool((run.plan.size == run.plan.size[0]).all())

    def image(self, slot: int) -> Array:
        if slot in self.failures:
            raise self.failures[slot]
        try:
            if self.renderer:
                return self.renderer.image(slot)
            if self._run and self.fused:
                return self._run.finish(self._images.carry_out(slot, self._run.plan))
            return self._images.decode(slot)
        except ImageError as error:
            raise self._source.named(self._rows, {slot: error})[slot] from None

    def stack(
        self, empty: Allocator, together: Together
    ) -> tuple[Array, dict[int, BadRecordError]]:
        """All images in one array, and the failures. They must be `uniform`."""
        assert self.renderer
        out = empty((len(self._rows), *self.renderer.shape(0)), self.renderer.dtype)
        failures = self.renderer.render_all(out, together)
        return out, {**self._source.named(self._rows, failures), **self.failures}

    def undecoded(self) -> Undecoded | None:
        """For a device to decode. None if a record is bad, since only the pool can say how."""
        assert self.renderer
        try:
            return None if self.failures else self.renderer.undecoded()
        except ImageError:
            return None
