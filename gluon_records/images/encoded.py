"""A run of encoded images: their sizes first, and then only the pixels that a plan needs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import native
from ..base.types import Array, Together, alone
from . import opencv
from .formats import Description, ImageError, TooLarge, describe
from .plan import ANTIALIASED, BILINEAR, Plan, Values

# Above the largest camera sensors, and 768 MiB of RGB.
MAX_PIXELS = 1 << 28
_IMAGES_PER_THREAD = 4


class Decoding(NamedTuple):
    flag: int = 1
    exif: bool = False
    max_pixels: int = MAX_PIXELS

    @property
    def channels(self) -> int:
        return 3 if self.flag else 1


def _messages(count: int) -> Array:
    return np.zeros((count, native.core.MESSAGE_SIZE), np.uint8)


def _jpeg_errors(messages: Array) -> dict[int, ImageError]:
    errors = {}
    for slot in np.flatnonzero(messages[:, 0]).tolist():
        reason = messages[slot].tobytes().partition(b"\0")[0].decode(errors="replace")
        errors[slot] = ImageError(f"holds a damaged JPEG: {reason}")
    return errors


class EncodedImages:
    """Image i is `block[start:end]` for row i of `spans`. Threads may share one of these.

    `sizes` holds (width, height), or zeros where `failures` has an entry.
    """

    def __init__(self, block: Array, spans: Array, decoding: Decoding) -> None:
        self._block, self._spans, self._decoding = block, spans, decoding
        self.failures: dict[int, ImageError] = {}
        self._descriptions: dict[int, Description | None] = {}
        self._decoded: dict[int, Array] = {}
        found = np.zeros((len(spans), 3), np.int64)
        if native.core:
            messages = _messages(len(spans))
            native.core.probe(block, spans, found, messages)
            self.failures = _jpeg_errors(messages)
        self.sizes = found[:, :2]
        self._components = found[:, 2]  # of the JPEGs that the extension will decode
        self._turned: dict[int, int] = {}
        for slot in np.flatnonzero((self._components == 0) | decoding.exif).tolist():
            if slot not in self.failures:
                try:
                    self._describe(slot)
                except ImageError as error:
                    self.failures[slot] = error
        self._refuse_sizes()

    @classmethod
    def of(cls, images: list[bytes], decoding: Decoding) -> EncodedImages:
        ends = np.cumsum([0, *map(len, images)], dtype=np.int64)
        spans = np.stack([ends[:-1], ends[1:]], axis=1)
        return cls(np.frombuffer(b"".join(images), np.uint8), spans, decoding)

    def _data(self, slot: int) -> bytes:
        start, end = self._spans[slot]
        return self._block[start:end].tobytes()

    def _describe(self, slot: int) -> None:
        data = self._data(slot)
        description = self._descriptions[slot] = describe(data)
        if description is None:
            image = self._decoded[slot] = opencv.decode(data, None, self._decoding.flag)
            self.sizes[slot] = image.shape[1::-1]
            return
        if not 0 < min(description[1:3]) <= max(description[1:3]) < 2**31:
            raise ImageError(f"holds a {description.format} with an impossible size")
        if not self._components[slot]:
            self.sizes[slot] = description.width, description.height
        if self._decoding.exif and description.orientation != 1:
            self._turned[slot] = description.orientation
            if description.orientation > 4:
                self.sizes[slot] = self.sizes[slot, ::-1].copy()

    def _refuse_sizes(self) -> None:
        limit = self._decoding.max_pixels
        for slot in np.flatnonzero(self.sizes[:, 0] * self.sizes[:, 1] > limit).tolist():
            width, height = self.sizes[slot].tolist()
            self.failures[slot] = TooLarge(
                f"holds an image of {width:,} x {height:,} pixels, above the limit of {limit:,}"
            )
        if self.failures:
            self.sizes[list(self.failures)] = 0

    def decode(self, slot: int) -> Array:
        """The whole image, as HWC."""
        flag, components = self._decoding.flag, self._components[slot]
        orientation = self._turned.get(slot, 1)
        if components:
            size = self.sizes[slot, :: -1 if orientation > 4 else 1]
            channels = 1 if flag == 0 or (flag < 0 and components == 1) else 3
            image = np.empty(Values().shape(size, channels), np.uint8)
            plan = Plan.identity(size[None])
            self._render_jpeg(slot, plan.packed(), plan.tones, channels, Values(), image)
        elif slot in self._decoded:
            image = self._decoded.pop(slot)
        else:
            image = opencv.decode(self._data(slot), self._descriptions[slot], flag)
        return opencv.upright(image, orientation) if orientation != 1 else image

    def check(self) -> dict[int, ImageError]:
        """Every failure that decoding would meet. A JPEG's last pixel takes its whole scan."""
        last_pixel = Plan.identity(np.maximum(self.sizes, 1))
        last_pixel = last_pixel.crop(last_pixel.size - 1, np.array([1, 1]))
        out = np.empty((len(self.sizes), 1, 1, self._decoding.channels), np.uint8)
        return Renderer(self, last_pixel, Values()).render_all(out)

    def _render_jpeg(
        self, slot: int, packed: Array, tones: Array, channels: int, values: Values, out: Array
    ) -> None:
        messages, cursor = _messages(1), np.zeros(1, np.int64)
        native.core.render(
            *(self._block, self._spans[slot], packed, tones, channels, values.planar, values.table),
            *(out, messages, cursor),
        )
        if messages[0, 0]:
            raise _jpeg_errors(messages)[0]


class Renderer:
    """Carries out a plan on 8-bit images, each by the fastest executor that can."""

    def __init__(self, images: EncodedImages, plan: Plan, values: Values) -> None:
        self._images, self._plan, self._values = images, plan, values
        self._packed = plan.packed()
        self._channels = images._decoding.channels
        self._native = (images._components > 0) & (
            (plan.interpolation == BILINEAR) | (plan.interpolation == ANTIALIASED)
        )
        if images._turned or images.failures:
            self._native[[*images._turned, *images.failures]] = False

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self._values.dtype

    def shape(self, slot: int) -> tuple[int, ...]:
        return self._values.shape(self._plan.size[slot], self._channels)

    def render(self, slot: int, out: Array) -> None:
        if self._native[slot]:
            self._images._render_jpeg(
                slot, self._packed[slot], self._plan.tones[slot], self._channels, self._values, out
            )
        else:
            levels = opencv.carry_out(self._images.decode(slot), self._plan, slot)
            opencv.store(levels, self._values, out)

    def render_all(self, out: Array, together: Together = alone) -> dict[int, ImageError]:
        """Fill `out`, which has a row for each image. The rows of the failures are left unset."""
        images, values = self._images, self._values
        failures = dict(images.failures)
        others = iter([s for s in np.flatnonzero(~self._native).tolist() if s not in failures])
        any_native = self._native.any()
        cursor = np.zeros(1, np.int64)
        if any_native:
            spans, messages = images._spans * self._native[:, None], _messages(len(out))

        def cancel() -> None:
            cursor[0] = len(out)
            list(others)

        def work() -> None:
            for slot in others:
                try:
                    self.render(slot, out[slot])
                except ImageError as error:
                    failures[slot] = error
            if any_native:
                native.core.render(
                    *(images._block, spans, self._packed, self._plan.tones, self._channels),
                    *(values.planar, values.table, out, messages, cursor),
                )

        together(work, -(-len(out) // _IMAGES_PER_THREAD), cancel)
        return {**failures, **_jpeg_errors(messages)} if any_native else failures
