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


def fused_run(steps: Sequence[Any], keys: Array, sizes: Array, streams: Array) -> Run | None:
    try:
        steps = aimed(steps, keys, sizes, streams) if needs_keys(steps) else steps
        return fuse(steps, 0, sizes, streams)
    except CannotPlan:
        return None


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
    ) -> None:
        self._source, self._rows = source, rows
        read = clock.timed("reading", source.read, rows)
        self._images, self.labels, self.failures = clock.timed("decoding", source.open, rows, *read)
        self.fused, self.planar, self.uniform = 0, False, False
        self._run: Run | None = None
        self._renderer: Renderer | None = None
        self.sizes = sizes = self._images.sizes
        if len(self._images.failures) < len(rows):
            if self._images.failures:
                self.sizes = np.where(sizes, sizes, sizes[sizes[:, 0].argmax()])
            clock.timed("decoding", self._plan, steps, streams, keys)

    def _plan(self, steps: Sequence[Any], streams: Array, keys: Array | None) -> None:
        keys = self._source.keys[self._rows] if keys is None else keys
        run = self._run = fused_run(steps, keys, self.sizes, streams)
        if run is None:
            return  # the steps run one image at a time, and one that suits no image says so then
        self.fused, self.planar = run.length, run.planar
        decoding = self._source.decoding
        # With flag=-1, the type of the pixels is not known until they are decoded.
        if decoding.flag >= 0:
            self._renderer = Renderer(self._images, run.plan, run.values(decoding.channels))
            self.uniform = bool((run.plan.size == run.plan.size[0]).all())

    def image(self, slot: int) -> Array:
        if slot in self.failures:
            raise self.failures[slot]
        try:
            if self._renderer:
                return self._renderer.image(slot)
            if self._run and self.fused:
                return self._run.finish(self._images.carry_out(slot, self._run.plan))
            return self._images.decode(slot)
        except ImageError as error:
            raise self._source.named(self._rows, {slot: error})[slot] from None

    def stack(
        self, empty: Allocator, together: Together
    ) -> tuple[Array, dict[int, BadRecordError]]:
        """All images in one array, and the failures. They must be `uniform`."""
        assert self._renderer
        out = empty((len(self._rows), *self._renderer.shape(0)), self._renderer.dtype)
        failures = self._renderer.render_all(out, together)
        return out, {**self._source.named(self._rows, failures), **self.failures}

    def undecoded(self) -> Undecoded | None:
        """For a device to decode. None if a record is bad, since only the pool can say how."""
        assert self._renderer
        try:
            return None if self.failures else self._renderer.undecoded()
        except ImageError:
            return None
