"""The first stage of the route: some records' labels and image sizes, with nothing decoded."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..base.clock import Clock
from ..base.types import Array
from ..errors import LEAVE_OUT, BadRecordError
from ..images.array_formats import Stored
from ..images.encoded import DecodedImage, Decoding, EncodedImage
from ..images.formats import (
    EXR_MAGIC,
    NPY_MAGIC,
    ImageError,
    JpegWarning,
    NeedsDepth,
    TooLarge,
    Unsupported,
)
from ..images.renderer import Renderer
from ..native.structs import IMAGE_RANGE
from ..records.catalog import Catalog, TooMuchToHold
from ..records.framing import FRAME_SIZE
from ..records.reader import Probe, RecordBatch
from ..storage.held import HeldStorage
from .boxes import Boxes
from .damage_log import DamageLog
from .labels import Headers

SIGNATURE_SIZE = len(NPY_MAGIC)
_REMEDIES = {
    JpegWarning: f"{LEAVE_OUT} A dataset with strict=False takes what libjpeg makes of it.",
    TooLarge: "If the image is valid, open the dataset with a larger max_pixels.",
    NeedsDepth: "Open the dataset with flag=-1, which keeps the stored depth and channels.",
    Unsupported: "Convert the image to PNG or .npy with another program, and pack it again, or "
    "let the DataLoader replace it with on_error='skip'.",
}


def read_heads(
    catalog: Catalog, rows: Array, size: int, probe: Probe | None = None
) -> tuple[RecordBatch, Headers]:
    """All labels, and the image's first bytes. `size` is how much that takes of most records."""
    records = catalog.read(rows, size, probe)
    headers = Headers(records)
    needed = headers.image_starts + SIGNATURE_SIZE
    if len(longer := np.flatnonzero(needed > size)):
        records = records.updated(longer, catalog.read(rows[longer], needed[longer], probe))
        headers = Headers(records)
    return records, headers


def signature(records: RecordBatch, headers: Headers, slot: int) -> bytes:
    """The first bytes of a record's image."""
    return records.payload(slot)[headers.image_starts[slot] :][:SIGNATURE_SIZE].tobytes()


def is_read_in_pieces(records: RecordBatch, headers: Headers, slot: int) -> bool:
    """Arrays and EXRs are large."""
    return signature(records, headers, slot).startswith((NPY_MAGIC, EXR_MAGIC))


class ImageBatch:
    """Threads may share one of these.

    The extension has probed the plain JPEGs, which have a width in `refs` and are read again when
    they are rendered. The others are read and probed here, and `held` bytes of them are kept.
    `sizes` has a valid image's size in the place of each of `errors`.
    """

    keeps_refs = True  # whether `for_extension` returns the refs that it is given
    seek_index: object = None  # the block of the dataset's `SeekIndex`

    def __init__(
        self,
        catalog: Catalog,
        rows: Array,
        decoding: Decoding,
        label: str,
        head_size: int,
        most_held: float = math.inf,
        damage: DamageLog | None = None,
    ) -> None:
        self.catalog, self.rows, self.decoding = catalog, rows, decoding
        self._damage = damage
        records, headers = self._read_heads(head_size)
        self.refs, self._image_starts = records.refs, headers.image_starts
        parse = {"stored": headers.stored, "class": headers.classes, "boxes": headers.boxes}[label]
        self.labels: Array | Boxes = parse()  # type: ignore[assignment]
        self.errors = dict(records.errors)
        for slot, why in headers.problems.items():
            self.errors.setdefault(slot, catalog.place(rows[slot]).error(*why))

        widths, heights = self.refs["width"], self.refs["height"]
        widths[widths * heights > decoding.max_pixels] = 0
        widths[list(self.errors)] = 0
        self.sizes, self.held = np.stack([widths, heights], axis=1), 0
        self._others: dict[int, EncodedImage] = {}
        if not widths.all():
            self._probe_others(records, headers, most_held)
        if self.errors:
            valid = next((slot for slot in range(len(rows)) if slot not in self.errors), None)
            self.sizes[list(self.errors)] = 1 if valid is None else self.sizes[valid]
        if isinstance(self.labels, Boxes):
            self.labels.rows[:, :4] *= np.tile(self.sizes, 2).take(self.labels.slots, axis=0)

    def _read_heads(self, head_size: int) -> tuple[RecordBatch, Headers]:
        return read_heads(self.catalog, self.rows, head_size, Probe(self.decoding.jpeg_turning))

    def ranges(self) -> Array:
        """An IMAGE_RANGE for each. An image file lacks the header that its record is read with."""
        ranges, offsets = np.empty(len(self.refs), IMAGE_RANGE), self.refs["offset"] + FRAME_SIZE
        lacking = np.maximum(-offsets, 0)
        ranges["file"], ranges["checksum"] = self.refs["file"], self.refs["checksum"]
        ranges["offset"], ranges["length"] = offsets + lacking, self.refs["length"] - lacking
        ranges["image_start"] = self._image_starts - lacking
        ranges["width"], ranges["height"] = self.sizes.T
        return ranges

    def prepare(self, renderer: Renderer | None, clock: Clock) -> None:
        """Its images have been planned."""

    def for_extension(self, slots: slice, taken: Array) -> tuple[Array, Any]:
        """What a job takes for its records, and for their places in a cache."""
        return taken, None

    @property
    def is_held(self) -> bool:
        """Whether the records stay in memory for as long as this does."""
        return isinstance(self.catalog.storage, HeldStorage)

    def _probe_others(self, records: RecordBatch, headers: Headers, most_held: float) -> None:
        others = [
            s for s in np.flatnonzero(self.refs["width"] == 0).tolist() if s not in self.errors
        ]
        large = {slot for slot in others if is_read_in_pieces(records, headers, slot)}
        small = np.array([slot for slot in others if slot not in large], np.int64)
        self.held = int(records.lengths[small].sum())
        if self.held > most_held:
            raise TooMuchToHold
        whole = dict(self.read(small))
        for slot in others:
            try:
                stored: bytes | Stored | BadRecordError = whole.pop(slot, None) or b""
                if slot in large:
                    stored = self.catalog.lazy_payload(
                        self.rows[slot], int(self._image_starts[slot])
                    )
                if isinstance(stored, BadRecordError):
                    raise stored
                image = self._others[slot] = self._opened(slot, stored)
            except BadRecordError as error:
                self.errors[slot] = error
            except ImageError as error:
                self.errors[slot] = self.named(slot, error)
            else:
                self.sizes[slot], self.held = image.size, self.held + image.decoded_size
                if self.held > most_held:
                    raise TooMuchToHold

    def _opened(self, slot: int, stored: bytes | Stored) -> EncodedImage:
        note = partial(self._damage.note, self.catalog, self.rows[slot]) if self._damage else None
        return EncodedImage(stored, self.decoding, note)

    def read(self, slots: Array) -> Iterator[tuple[int, bytes | BadRecordError]]:
        """The encoded images, in one go."""
        if len(slots):
            records = self.catalog.read(self.rows[slots], self.refs["length"][slots])
            for i, (slot, start) in enumerate(zip(slots.tolist(), self._image_starts[slots])):
                yield slot, records.errors.get(i) or records.payload(i)[start:].tobytes()

    def encoded(self, slot: int, data: bytes | None = None) -> EncodedImage:
        """Raises if the record is bad. `data` is the image, if it has been read."""
        if slot in self.errors:
            raise self.errors[slot]
        if image := self._others.get(slot):
            return image
        data = data or self.catalog.read_one(self.rows[slot]).payload[self._image_starts[slot] :]
        image = self._opened(slot, data)
        if list(image.size) != self.sizes[slot].tolist():
            raise ImageError("holds a damaged JPEG: its header gives two sizes")
        return image

    def decodable(self, slot: int) -> EncodedImage | DecodedImage:
        """For Python to render. Raises if the record is bad."""
        return self.encoded(slot)

    def label(self, slot: int) -> Array:
        return self.labels.of(slot) if isinstance(self.labels, Boxes) else self.labels[slot]

    def named(self, slot: int, error: ImageError) -> BadRecordError:
        remedy = _REMEDIES.get(type(error), LEAVE_OUT)
        return self.catalog.place(self.rows[slot]).error(str(error), remedy)
