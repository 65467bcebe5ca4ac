"""A run of encoded images: their sizes first, and then only the pixels that a plan needs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import native
from ..base.types import Array
from . import deep, opencv
from .formats import ArrayLayout, Description, ImageError, TooLarge, array_layout, describe
from .plan import Plan, Values

# Above the largest camera sensors, and 768 MiB of RGB.
MAX_PIXELS = 1 << 28
_HEAD_SIZE = 1 << 12
_ALL = slice(None), slice(None)


class Decoding(NamedTuple):
    flag: int = 1
    exif: bool = False
    max_pixels: int = MAX_PIXELS
    mask: bool = False  # with flag -1: the stored numbers, not the colours that they stand for
    method: str = "exact"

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


class NativeRun:
    """Threads that call `work` share the images between them."""

    def __init__(self, block: Array, spans: Array, run: tuple[Any, ...]) -> None:
        self._images, self._run = (block, spans), run
        self._messages, self._cursor = _messages(len(spans)), np.zeros(1, np.int64)

    def work(self) -> None:
        native.core.render(*self._images, self._run, self._messages, self._cursor)

    def cancel(self) -> None:
        self._cursor[0] = len(self._messages)

    def failures(self) -> dict[int, ImageError]:
        return _jpeg_errors(self._messages)

    def alone(self) -> None:
        self.work()
        for error in self.failures().values():
            raise error


class EncodedImages:
    """Image i is `block[start:end]` for row i of `spans`. Threads may share one of these.

    Those that are `on_disk` have empty spans. `sizes` holds (width, height), or zeros where
    `failures` has an entry.
    """

    def __init__(
        self,
        block: Array,
        spans: Array,
        decoding: Decoding,
        on_disk: Mapping[int, deep.Stored] | None = None,
    ) -> None:
        self._block, self._spans, self.decoding = block, spans, decoding
        self._on_disk = on_disk or {}
        self.failures: dict[int, ImageError] = {}
        self._descriptions: dict[int, Description | None] = {}
        self._decoded: dict[int, Array] = {}
        self._layouts: dict[int, ArrayLayout] = {}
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
        self.native = self._components > 0  # which of them the extension can render
        if self._turned or self.failures:
            self.native[[*self._turned, *self.failures]] = False

    @classmethod
    def of(cls, images: list[bytes], decoding: Decoding) -> EncodedImages:
        ends = np.cumsum([0, *map(len, images)], dtype=np.int64)
        spans = np.stack([ends[:-1], ends[1:]], axis=1)
        return cls(np.frombuffer(b"".join(images), np.uint8), spans, decoding)

    def _stored(self, slot: int) -> deep.Stored:
        return self._on_disk.get(slot) or deep.InMemory(self._block[slice(*self._spans[slot])])

    def _data(self, slot: int, most: int | None = None) -> bytes:
        if stored := self._on_disk.get(slot):
            return stored.gather(np.array([0]), min(stored.size, most or stored.size)).tobytes()
        return self._block[slice(*self._spans[slot])][:most].tobytes()

    def _describe(self, slot: int) -> None:
        data = self._data(slot, _HEAD_SIZE if slot in self._on_disk else None)
        try:
            description = describe(data)
        except ImageError:
            if slot not in self._on_disk:
                raise
            description = describe(self._data(slot))  # an EXR's header can be of any length
        self._descriptions[slot] = description
        if description is None:
            image = self._decoded[slot] = opencv.decode(data, None, self.decoding.flag)
            self.sizes[slot] = image.shape[1::-1]
            return
        if not 0 < min(description[1:3]) <= max(description[1:3]) < 2**31:
            raise ImageError(f"holds a {description.format} with an impossible size")
        if description.format == "NPY":
            self._layouts[slot] = array_layout(data)
            deep.check_length(self._layouts[slot], self._stored(slot))
        if not self._components[slot]:
            self.sizes[slot] = description.width, description.height
        if self.decoding.exif and description.orientation != 1:
            self._turned[slot] = description.orientation
            if description.orientation > 4:
                self.sizes[slot] = self.sizes[slot, ::-1].copy()

    def _refuse_sizes(self) -> None:
        limit = self.decoding.max_pixels
        for slot in np.flatnonzero(self.sizes[:, 0] * self.sizes[:, 1] > limit).tolist():
            width, height = self.sizes[slot].tolist()
            self.failures[slot] = TooLarge(
                f"holds an image of {width:,} x {height:,} pixels, above the limit of {limit:,}"
            )
        if self.failures:
            self.sizes[list(self.failures)] = 0

    def decode(self, slot: int, window: opencv.Window = _ALL) -> Array:
        """The image or a window of it, as HWC."""
        flag, components = self.decoding.flag, self._components[slot]
        orientation, description = self._turned.get(slot, 1), self._descriptions.get(slot)
        if layout := self._layouts.get(slot):
            return opencv.with_flag(deep.array_window(layout, self._stored(slot), *window), flag)
        if components:
            size = self.sizes[slot, :: -1 if orientation > 4 else 1]
            channels = 1 if flag == 0 or (flag < 0 and components == 1) else 3
            image = np.empty(Values().shape(size, channels), np.uint8)
            plan = Plan.identity(size[None])
            own = slice(slot, slot + 1)
            self.native_run(own, Values().run(plan.packed(), plan.tones, image[None])).alone()
        elif slot in self._decoded:
            image = self._decoded.pop(slot)
        elif description and description.format == "EXR":
            image = opencv.with_flag(deep.decode_exr(self._data(slot), description), flag)
        elif description and self.decoding.mask:
            image = deep.decode_mask(self._data(slot), description)
        else:
            image = opencv.decode(self._data(slot), description, flag)
        return (opencv.upright(image, orientation) if orientation != 1 else image)[window]

    def carry_out(self, slot: int, plan: Plan) -> Array:
        """On OpenCV. The result has the image's own type."""
        return opencv.carry_out(partial(self.decode, slot), plan, slot)

    def plain_jpegs(self) -> dict[int, Array]:
        """The bytes of those that any decoder can take: whole, upright, and grey or colour."""
        found = {}
        for slot, (start, end) in enumerate(self._spans.tolist()):
            data, description = self._block[start:end], self._descriptions.get(slot)
            plain = self._components[slot] in (1, 3) or (
                description and (description.format, description.kind) == ("JPEG", "")
            )
            usable = slot not in self.failures and slot not in self._turned
            if plain and usable and data[-2:].tobytes() == b"\xff\xd9":
                found[slot] = data
        return found

    def native_run(self, slots: Array | slice, run: tuple[Any, ...]) -> NativeRun:
        """`slots` is a slice, or a boolean for each image."""
        spans = self._spans[slots] if isinstance(slots, slice) else self._spans * slots[:, None]
        return NativeRun(self._block, spans, run)
