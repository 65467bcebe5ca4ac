"""One encoded image: its size first, and then only the pixels that are needed."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Sequence
from functools import partial
from typing import Callable, NamedTuple, TypeVar

import numpy as np

from .. import native
from ..base.types import Array
from ..native.structs import PNGS, ImageKind
from . import array_formats, codecs
from .array_formats import InMemory, Stored
from .backends.native import View, decode_jpeg, decode_png, render_jpeg
from .backends.opencv import Window, upright
from .bombs import check_before_decoding
from .formats import (
    ArrayLayout,
    Description,
    ImageError,
    JpegWarning,
    NeedsDepth,
    TooLarge,
    array_layout,
    describe,
)
from .orientation import Turning, orientation_of

# Above the largest camera sensors, and 768 MiB of RGB.
MAX_PIXELS = 1 << 28
_HEAD_SIZE = 1 << 12
_ALL = slice(None), slice(None)
_Result = TypeVar("_Result")
# The channels that flag=-1 gives, of the kinds that then have one or three of 8 bits.
_STORED_CHANNELS = {
    **{ImageKind.GREY_JPEG: 1, ImageKind.COLOUR_JPEG: 3},
    **{ImageKind.GREY_PNG: 1, ImageKind.COLOUR_PNG: 3, ImageKind.PALETTE_PNG: 3},
}
_MASK_CHANNELS = {
    **_STORED_CHANNELS,
    **{ImageKind.PALETTE_PNG: 1, ImageKind.TRANSPARENT_PALETTE_PNG: 1},
}

# Is told of the damage in an image that is delivered all the same.
OnWarning = Callable[[JpegWarning], None]


class Decoding(NamedTuple):
    flag: int = 1
    exif: int = False  # a `Turning`
    max_pixels: int = MAX_PIXELS
    mask: bool = False  # with flag -1: the stored numbers, not the colours that they stand for
    method: str = "exact"
    strict: bool = True  # whether damage that libjpeg only warns about is an error
    flag_is_default: bool = False  # so nobody has chosen to lose the lower 8 bits of 16

    @property
    def native_turning(self) -> int:
        """The rule as far as it concerns JPEGs and PNGs, which are all that the extension knows."""
        return Turning.NONE if self.exif == Turning.AS_PILLOW else self.exif

    @property
    def channels(self) -> int:
        return 3 if self.flag else 1

    @property
    def is_reduced(self) -> bool:
        """Whether a JPEG that is to be shrunk is decoded at a smaller size."""
        return self.method == "scaled" and self.flag >= 0

    def channels_of(self, kind: int) -> int:
        """The channels of 8-bit levels that an `ImageKind` gives, or 0 if only decoding tells."""
        if self.flag >= 0:
            return self.channels
        known = _MASK_CHANNELS if self.mask else _STORED_CHANNELS
        return known.get(ImageKind(kind), 0) if native.core else 0


class DecodedImage(NamedTuple):
    """Stands in for the `EncodedImage` that gave these pixels, which may be read-only."""

    pixels: Array
    is_array: bool

    def decode(self, window: Window = _ALL) -> Array:
        return self.pixels[window]


class EncodedImage:
    """Making one probes it, and raises `ImageError` if that shows it to be unusable.

    `size` is (width, height) as it will be delivered. Threads may share one of these.
    """

    def __init__(
        self, stored: bytes | Stored, decoding: Decoding, on_warning: OnWarning | None = None
    ) -> None:
        self._stored = InMemory(stored) if isinstance(stored, bytes) else stored
        self._decoding, self._on_warning = decoding, on_warning
        self._layout: ArrayLayout | None = None
        self._decoded: Array | None = None
        self._orientation = 1
        self.description = description = self._describe(whole=isinstance(stored, bytes))
        if description is None:
            check_before_decoding(self.data, None, decoding.max_pixels)
            self._decoded = codecs.decode(self.data, None, decoding.flag)
            width, height = self._decoded.shape[1::-1]
        else:
            width, height = description.width, description.height
            if description.orientation != 1:
                start = self._stored.head(_HEAD_SIZE)
                self._orientation = orientation_of(description, start, decoding.exif)
        self.size = (height, width) if self._orientation > 4 else (width, height)
        if width * height > decoding.max_pixels:
            raise TooLarge.of(self.size, decoding.max_pixels)

    def _describe(self, whole: bool) -> Description | None:
        head = self.data if whole else self._stored.head(_HEAD_SIZE)
        try:
            description = describe(head)
        except ImageError:
            if whole:
                raise
            description = describe(self.data)  # an EXR's header can be of any length
        if description is None:
            return None
        if not all(0 < edge < 2**31 for edge in (description.width, description.height)):
            raise ImageError(f"holds a damaged {description.format}, with an impossible size")
        if description.format == "NPY":
            self._layout = array_layout(head)
            array_formats.check_length(self._layout, self._stored)
        return description

    @property
    def data(self) -> bytes:
        return self._stored.head(self._stored.size)

    @property
    def decoded_size(self) -> int:
        """The bytes that probing had to decode, and keeps."""
        return 0 if self._decoded is None else self._decoded.nbytes

    @property
    def is_array(self) -> bool:
        """Whether a window costs less than the whole."""
        return self._layout is not None

    @property
    def kind(self) -> ImageKind:
        return self.description.native_kind if self.description else ImageKind.UNPROBED

    @property
    def is_jpeg(self) -> bool:
        """Whether it is a JPEG of a kind that the extension decodes."""
        description = self.description
        return description is not None and description.format == "JPEG" and not description.rarity

    @property
    def is_upright_jpeg(self) -> bool:
        return self.is_jpeg and self._orientation == 1

    def _tolerating(self, decode: Callable[..., _Result]) -> _Result:
        """Strictly first, so that the damage is known, and valid images keep the fast decoder."""
        try:
            return decode()
        except JpegWarning as warning:
            if self._decoding.strict:
                raise
            result = decode(lenient=True)
            if self._on_warning:
                self._on_warning(warning)
            return result

    def render_jpeg(self, views: Sequence[View]) -> None:
        """For an upright JPEG: one decode, of just the pixels that the views need."""
        self._tolerating(partial(render_jpeg, self.data, self.size, views))

    def decode(self, window: Window = _ALL) -> Array:
        """The image or a window of it, as HWC."""
        flag, description = self._decoding.flag, self.description
        if self._layout:
            image = array_formats.array_window(self._layout, self._stored, *window)
            return codecs.with_flag(image, flag)
        if description and description.format != "JPEG":
            check_before_decoding(self.data, description, self._decoding.max_pixels)
        if description is None:
            assert self._decoded is not None
            image = self._decoded
        elif self.is_jpeg and native.core:
            size = description.width, description.height
            channels = self._decoding.channels_of(self.kind)
            image = self._tolerating(partial(decode_jpeg, self.data, size, channels))
        elif self.kind in PNGS:
            image = self._decode_png(description)
        elif description.format == "EXR":
            image = codecs.with_flag(array_formats.decode_exr(self.data, description), flag)
        else:
            image = self._decode_by_library(description)
        return (upright(image, self._orientation) if self._orientation != 1 else image)[window]

    def _decode_by_library(self, description: Description) -> Array:
        if self._decoding.mask and description.format != "JPEG":
            return array_formats.decode_mask(self.data, description)
        return self._tolerating(partial(codecs.decode, self.data, description, self._decoding.flag))

    def _decode_png(self, description: Description) -> Array:
        """By the extension, unless it is rare or irregular. The libraries judge those."""
        channels = self._decoding.channels_of(self.kind)
        if not (channels and native.core):
            return self._decode_by_library(description)
        size = description.width, description.height
        image = decode_png(self.data, size, channels, is_mask=self._decoding.mask)
        if image is None:
            image = self._decode_by_library(description)
        # A batch may have been made for what the header says.
        if image.dtype != np.uint8 or image.shape[2] != channels:
            raise ImageError("holds a PNG whose header contradicts its pixels")
        return image

    def decode_strictly(self) -> Array:
        """All of it. Damage is an error, whatever `strict` says."""
        strict = copy.copy(self)
        strict._decoding = self._decoding._replace(strict=True)
        return strict.decode()

    def check(self) -> None:
        """Raise all that decoding would meet. A JPEG's last pixel takes its whole scan."""
        width, height = self.size
        if self.is_upright_jpeg and native.core:
            channels, corner = self._decoding.channels, (width - 1, height - 1)
            self._tolerating(partial(decode_jpeg, self.data, self.size, channels, corner))
            return
        with contextlib.suppress(NeedsDepth):
            self.decode((slice(height - 1, height), slice(width - 1, width)))
