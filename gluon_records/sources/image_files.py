"""What a source of stored images needs of the files that hold them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..base.types import Array
from ..errors import BadRecordError
from ..images.array_formats import Stored
from ..images.formats import EXR_MAGIC, NPY_MAGIC
from .stored import Container

SIGNATURE_SIZE = len(NPY_MAGIC)


class Heads(NamedTuple):
    """Where some images lie, and the first bytes of their ranges.

    Attributes:
        ranges: An `IMAGE_RANGE` for each.
        is_plain: For each, whether it is an image that the extension has probed, and can read.
        block: Range i begins at `block[starts[i]]`, a multiple of 4. It has all the bytes before
            the image, and unless the image is plain, `SIGNATURE_SIZE` more.
        errors: The rows that could not be read, by slot.
        parsed: What the container has made of the bytes before the images, if anything.
        tails: The bytes after each image, if the source needs them. A bad row has none.
    """

    ranges: Array
    is_plain: Array
    block: Array
    starts: Array
    errors: dict[int, BadRecordError]
    parsed: Any = None
    tails: list[bytes] | None = None

    @property
    def lengths(self) -> Array:
        return self.ranges["length"]

    def signature(self, slot: int) -> bytes:
        """Return the first bytes of an image that is not plain."""
        start = self.starts[slot] + self.ranges["image_start"][slot]
        size = (
            self.lengths[slot] - self.ranges["image_start"][slot] - self.ranges["tail_size"][slot]
        )
        return self.block[start : start + min(max(size, 0), SIGNATURE_SIZE)].tobytes()

    def is_read_in_pieces(self, slot: int) -> bool:
        """Arrays and EXRs are large."""
        return self.signature(slot).startswith((NPY_MAGIC, EXR_MAGIC))

    def updated(self, slots: Array, other: Heads) -> Heads:
        """Return these heads, with `other` in the place of `slots`."""
        ranges, is_plain, starts = self.ranges.copy(), self.is_plain.copy(), self.starts.copy()
        ranges[slots] = other.ranges
        is_plain[slots] = other.is_plain
        starts[slots] = other.starts + len(self.block)
        errors = {**self.errors, **{int(slots[at]): error for at, error in other.errors.items()}}
        block, tails = np.concatenate([self.block, other.block]), None
        if self.tails is not None and other.tails is not None:
            tails = self.tails.copy()
            for slot, tail in zip(slots.tolist(), other.tails):
                tails[slot] = tail
        return Heads(ranges, is_plain, block, starts, errors, tails=tails)


class ImageFiles(Protocol):
    """The images of a container: `RecordImageFiles` for .rec files, or an `ImageTable`."""

    @property
    def container(self) -> Container: ...

    @property
    def reads_tails(self) -> bool:
        """Whether `heads` gives the bytes after the images too."""

    def holding(self, rows: Array, limit: int | None, divisible: bool) -> ImageFiles:
        """Return itself or, if reads are slow, a view that has read these rows all at once.

        With `limit`, it reads only that many bytes of each. If the caller can split the rows
        (`divisible`), too many bytes raise `TooMuchToHold`.
        """

    def heads(self, rows: Array, turning: int | None, is_ahead: bool = False) -> Heads:
        """Find the images. With the EXIF rule `turning`, the plain ones are probed."""

    def sampled_heads(self) -> Heads:
        """Return those of a few rows from all over the files, unprobed."""

    def images(self, rows: Array, ranges: Array) -> Iterator[bytes | BadRecordError]:
        """Read each of those images whole, and check it against any checksum."""

    def lazy_image(self, row: int, image_start: int, tail_size: int = 0) -> Stored:
        """Return one image, of which only the pieces that are asked for will be read."""
