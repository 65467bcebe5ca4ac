"""Carrying out a plan on a run of 8-bit images, each by the fastest executor that can."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.types import Array, Together, alone
from . import opencv
from .encoded import EncodedImages
from .formats import ImageError, NeedsDepth
from .plan import Plan, Values

_IMAGES_PER_THREAD = 4


@dataclass(frozen=True)
class Undecoded:
    """A batch's images by slot: JPEGs that await the plan, and the others, finished."""

    jpegs: dict[int, Array]
    finished: dict[int, Array]
    sizes: Array
    plan: Plan
    values: Values
    channels: int


class Renderer:
    def __init__(self, images: EncodedImages, plan: Plan, values: Values) -> None:
        self._images, self._plan, self._values = images, plan, values
        self._packed = plan.packed(reduced=images.decoding.method == "scaled")
        self._bilinear = plan.bilinear
        self._native = images.native & self._bilinear

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self._values.dtype

    def shape(self, slot: int) -> tuple[int, ...]:
        return self._values.shape(self._plan.size[slot], self._images.decoding.channels)

    def _by_opencv(self, slot: int, out: Array) -> None:
        opencv.store(self._images.carry_out(slot, self._plan), self._values, out)

    def image(self, slot: int) -> Array:
        out, own = np.empty(self.shape(slot), self.dtype), slice(slot, slot + 1)
        if self._native[slot]:
            run = self._values.run(self._packed[own], self._plan.tones[own], out[None])
            self._images.native_run(own, run).alone()
        else:
            self._by_opencv(slot, out)
        return out

    def render_all(self, out: Array, together: Together = alone) -> dict[int, ImageError]:
        """Fill `out`, which has a row for each image. The rows of the failures are left unset."""
        failures = dict(self._images.failures)
        others = iter([s for s in np.flatnonzero(~self._native).tolist() if s not in failures])
        jpegs = None
        if self._native.any():
            run = self._values.run(self._packed, self._plan.tones, out)
            jpegs = self._images.native_run(self._native, run)

        def cancel() -> None:
            if jpegs:
                jpegs.cancel()
            list(others)

        def work() -> None:
            for slot in others:
                try:
                    self._by_opencv(slot, out[slot])
                except ImageError as error:
                    failures[slot] = error
            if jpegs:
                jpegs.work()

        together(work, -(-len(out) // _IMAGES_PER_THREAD), cancel)
        return {**failures, **jpegs.failures()} if jpegs else failures

    def undecoded(self) -> Undecoded:
        images = self._images
        jpegs = {slot: data for slot, data in images.plain_jpegs().items() if self._bilinear[slot]}
        finished = {s: self.image(s) for s in range(len(images.sizes)) if s not in jpegs}
        plan = self._plan, self._values, images.decoding.channels
        return Undecoded(jpegs, finished, images.sizes, *plan)


def damage_in(images: EncodedImages) -> dict[int, ImageError]:
    """All that decoding would meet. A JPEG's last pixel takes its whole scan."""
    last_pixel = Plan.identity(np.maximum(images.sizes, 1))
    last_pixel = last_pixel.crop(last_pixel.size - 1, np.array([1, 1]))
    out = np.empty((len(images.sizes), 1, 1, images.decoding.channels), np.uint8)
    failures = Renderer(images, last_pixel, Values()).render_all(out)
    return {slot: error for slot, error in failures.items() if not isinstance(error, NeedsDepth)}
