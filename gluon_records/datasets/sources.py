"""Where samples come from, before any transform."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..base.clock import Clock
from ..base.types import Allocator, Array, Together
from ..errors import LEAVE_OUT, BadRecordError
from ..images.encoded import Decoding, EncodedImages, Renderer
from ..images.formats import ImageError, TooLarge
from ..images.plan import CannotPlan
from ..records.catalog import Catalog
from ..records.header import HEADER
from ..records.reader import Payloads
from ..transforms.planner import fuse
from .labels import HEAD_SIZE, Headers, join_labels

_CHUNK = 1 << 13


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


class ImageSource(RecordSource):
    def __init__(self, catalog: Catalog, decoding: Decoding, label: str) -> None:
        super().__init__(catalog)
        self.decoding, self.label = decoding, label

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "labels"}

    def failures(
        self, rows: Array, payloads: Payloads, headers: Headers
    ) -> dict[int, BadRecordError]:
        place = self.catalog.place
        found = {slot: place(rows[slot]).error(*why) for slot, why in headers.problems.items()}
        return {**found, **payloads.failures}

    @cached_property
    def labels(self) -> Array:
        parts = []
        for start in range(0, len(self), _CHUNK):
            rows = np.arange(start, min(start + _CHUNK, len(self)))
            payloads = self.catalog.read(rows, HEAD_SIZE)
            headers = Headers(payloads)
            if self.label == "stored" and headers.counts.max() > 1:
                payloads = self.catalog.read(rows, HEADER.size + 4 * int(headers.counts.max()))
                headers = Headers(payloads)
            parts.append(headers.labels(self.label))
            if failures := self.failures(rows, payloads, headers):
                raise failures[min(failures)]
        labels = join_labels(parts) if parts else np.empty(0, np.float32)
        labels.flags.writeable = False
        return labels


class ImageRows:
    """Some records, read and planned, but not yet decoded. Threads may share one of these.

    `fused` counts the leading `steps` that decoding will carry out, and `planar` is their layout.
    """

    def __init__(
        self, source: ImageSource, rows: Array, steps: Sequence[Any], streams: Array, clock: Clock
    ) -> None:
        self._source, self._rows = source, rows
        payloads = clock.timed("reading", source.catalog.read, rows)
        clock.timed("decoding", self._prepare, payloads, steps, streams)

    def _prepare(self, payloads: Payloads, steps: Sequence[Any], streams: Array) -> None:
        source, rows = self._source, self._rows
        headers = Headers(payloads)
        self.labels = headers.labels(source.label)
        self._images = EncodedImages(payloads.block, headers.image_spans(), source.decoding)
        self._failures = {
            **self._named(self._images.failures),
            **source.failures(rows, payloads, headers),
        }
        self.fused, self.planar = 0, False
        self._renderer: Renderer | None = None
        self._uniform = False
        sizes = self._images.sizes
        sound = np.flatnonzero(sizes[:, 0])
        # With flag=-1, the type of the pixels is not known until they are decoded.
        if len(sound) and source.decoding.flag >= 0:
            self._plan(steps, np.where(sizes, sizes, sizes[sound[0]]), streams)

    def _plan(self, steps: Sequence[Any], sizes: Array, streams: Array) -> None:
        try:
            run = fuse(steps, 0, sizes, streams)
        except CannotPlan:
            return  # the steps run one image at a time, and one that suits no image says so then
        self.fused, self.planar = run.length, run.planar
        self._renderer = Renderer(
            self._images, run.plan, run.values(self._source.decoding.channels)
        )
        self._uniform = (run.plan.size == run.plan.size[0]).all() and self.labels.dtype != object

    def _named(self, failures: dict[int, ImageError]) -> dict[int, BadRecordError]:
        larger = "If the image is sound, open the dataset with a larger max_pixels."
        return {
            slot: self._source.catalog.place(self._rows[slot]).error(
                str(error), larger if isinstance(error, TooLarge) else LEAVE_OUT
            )
            for slot, error in failures.items()
        }

    def image(self, slot: int) -> Array:
        if slot in self._failures:
            raise self._failures[slot]
        try:
            if self._renderer is None:
                return self._images.decode(slot)
            out = np.empty(self._renderer.shape(slot), self._renderer.dtype)
            self._renderer.render(slot, out)
        except ImageError as error:
            raise self._named({slot: error})[slot] from None
        return out

    def stack(
        self, empty: Allocator, together: Together
    ) -> tuple[Array, dict[int, BadRecordError]] | None:
        """All images in one array, and the failures. None if images or labels differ in shape."""
        if self._renderer is None or not self._uniform:
            return None
        out = empty((len(self._rows), *self._renderer.shape(0)), self._renderer.dtype)
        return out, {**self._named(self._renderer.render_all(out, together)), **self._failures}
