"""Where samples come from, before any transform."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..base.types import Array
from ..errors import LEAVE_OUT, BadRecordError, Place
from ..images.encoded import Decoding, EncodedImages
from ..images.formats import EXR_MAGIC, NPY_MAGIC, ImageError, NeedsDepth, TooLarge
from ..records.catalog import Catalog
from ..records.checks import spread
from ..records.header import HEADER
from ..records.on_disk import OnDisk
from ..records.reader import Payloads
from .labels import HEAD_SIZE, Headers, join_labels

_HEADS_AT_ONCE, _IMAGES_AT_ONCE = 1 << 13, 64
_REMEDIES = {
    TooLarge: "If the image is sound, open the dataset with a larger max_pixels.",
    NeedsDepth: "Open the dataset with flag=-1, which keeps the stored depth and channels.",
}


class RecordSource:
    """Item i is the payload of row i."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def __len__(self) -> int:
        return len(self.catalog)

    def __getitem__(self, row: int) -> bytes:
        return self.catalog.read_one(row)

    @property
    def keys(self) -> Array:
        return self.catalog.keys

    @property
    def fingerprints(self) -> list[Any]:
        return self.catalog.fingerprints

    def place(self, row: int) -> Place:
        return self.catalog.place(row)

    def expect(self, rows: Array) -> None:
        self.catalog.expect(rows)


class Opened(NamedTuple):
    """Some records, with their images' sizes known and nothing decoded."""

    images: EncodedImages
    labels: Array
    failures: dict[int, BadRecordError]


class ImageSource(RecordSource):
    def __init__(self, catalog: Catalog, decoding: Decoding, label: str) -> None:
        super().__init__(catalog)
        self.decoding, self.label = decoding, label
        # Arrays and EXRs are large, so a file that seems to hold them is read piece by piece.
        self._piecewise = len(self) > 0 and bool(self._deep(spread(len(self), 8))[1].any())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "labels"}

    def expect(self, rows: Array) -> None:
        if not self._piecewise:
            self.catalog.expect(rows)

    def _heads(self, rows: Array, more: int = 0) -> Payloads:
        """Each record's header and labels, and `more` bytes."""
        payloads = self.catalog.read(rows, HEAD_SIZE + more)
        widest = int(Headers(payloads).counts.max())
        return self.catalog.read(rows, HEADER.size + 4 * widest + more) if widest > 1 else payloads

    @cached_property
    def head_size(self) -> int:
        """How much of a payload its label usually needs."""
        if self.label == "class" or not len(self):
            return HEAD_SIZE
        heads = self.catalog.read(spread(len(self), 8), HEAD_SIZE)
        return HEADER.size + 4 * max(int(Headers(heads).counts.max()), 1)

    def _deep(self, rows: Array) -> tuple[Payloads, Array]:
        """The heads, and which of them lead to an array or an EXR."""
        heads = self._heads(rows, len(NPY_MAGIC))
        spans = Headers(heads).image_spans().tolist()
        starts = (heads.block[start:end][: len(NPY_MAGIC)].tobytes() for start, end in spans)
        return heads, np.array([start.startswith((NPY_MAGIC, EXR_MAGIC)) for start in starts])

    def read(self, rows: Array) -> tuple[Payloads, Array]:
        """The payloads, and the slots of which only the head was read."""
        if not self._piecewise:
            return self.catalog.read(rows), np.empty(0, np.int64)
        payloads, deep = self._deep(rows)
        if len(others := np.flatnonzero(~deep)):
            whole = self.catalog.read(rows[others])
            payloads.starts[others] = whole.starts + len(payloads.block)
            payloads.lengths[others] = whole.lengths
            payloads.failures.update({int(others[s]): e for s, e in whole.failures.items()})
            payloads = payloads._replace(block=np.concatenate([payloads.block, whole.block]))
        return payloads, np.flatnonzero(deep)

    def open(self, rows: Array, payloads: Payloads, unread: Array) -> Opened:
        headers = Headers(payloads)
        labels, spans = headers.labels(self.label), headers.image_spans()
        on_disk: dict[int, OnDisk] = {}
        for slot in unread.tolist():
            spans[slot] = 0
            skip = int(payloads.lengths[slot] - headers.image_sizes[slot])
            try:
                on_disk[slot] = self.catalog.on_disk(rows[slot], skip)
            except BadRecordError as error:
                payloads.failures[slot] = error
        images = EncodedImages(payloads.block, spans, self.decoding, on_disk)
        for slot, boxes in enumerate(labels if self.label == "boxes" else ()):
            boxes[:, :4] *= np.tile(images.sizes[slot], 2)
        failures = {**self.named(rows, images.failures), **self._failures(rows, payloads, headers)}
        return Opened(images, labels, failures)

    def named(self, rows: Array, failures: dict[int, ImageError]) -> dict[int, BadRecordError]:
        return {
            slot: self.place(rows[slot]).error(str(error), _REMEDIES.get(type(error), LEAVE_OUT))
            for slot, error in failures.items()
        }

    def _failures(
        self, rows: Array, payloads: Payloads, headers: Headers
    ) -> dict[int, BadRecordError]:
        found = {slot: self.place(rows[slot]).error(*why) for slot, why in headers.problems.items()}
        return {**found, **payloads.failures}

    def _labels_of(self, rows: Array) -> Array:
        if self.label == "boxes":  # in pixels, so the images' sizes are needed
            _, labels, failures = self.open(rows, *self.read(rows))
        else:
            stored = self.label == "stored"
            payloads = self._heads(rows) if stored else self.catalog.read(rows, HEAD_SIZE)
            headers = Headers(payloads)
            labels, failures = headers.labels(self.label), self._failures(rows, payloads, headers)
        if failures:
            raise failures[min(failures)]
        return labels

    @cached_property
    def labels(self) -> Array:
        step = _IMAGES_AT_ONCE if self.label == "boxes" else _HEADS_AT_ONCE
        starts = range(0, len(self), step)
        parts = [self._labels_of(np.arange(at, min(at + step, len(self)))) for at in starts]
        labels = join_labels(parts) if parts else np.empty(0, np.float32)
        labels.flags.writeable = False
        return labels
