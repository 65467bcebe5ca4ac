"""The images in .rec files, each of which follows its record's header."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...base.types import Array
from ...errors import BadRecordError
from ...native.structs import IMAGE_RANGE, ImageKind
from ...records.catalog import Catalog
from ...records.checks import spread
from ...records.framing import FRAME_SIZE
from ...records.header import header_problem, image_in
from ...records.payload import LazyPayload
from ...records.reader import Probe, RecordBatch
from ..image_files import SIGNATURE_SIZE, Heads
from .headers import HEAD_SIZE, Headers
from .tails import with_tails

_SAMPLE = 16


class _Sample(NamedTuple):
    """What a few records from all over the files show."""

    head_size: int  # the bytes to read of a record, for its labels and its image's signature
    has_detection_labels: bool


class RecordImageFiles:
    """The `ImageFiles` of a catalog. An image's range is its record's whole payload.

    With `reads_tails`, its heads come with the records' encoded fields.
    """

    reads_tails = False
    _sample: _Sample | None = None

    def __init__(self, catalog: Catalog, *, reads_tails: bool = False) -> None:
        self.container, self.reads_tails = catalog, reads_tails

    @property
    def sample(self) -> _Sample:
        if self._sample is None:
            self.sampled_heads()
        assert self._sample
        return self._sample

    def sampled_heads(self) -> Heads:
        rows = spread(len(self.container), _SAMPLE)
        records, headers = self._read_headers(rows, HEAD_SIZE + SIGNATURE_SIZE, None)
        longest = int(np.sort(headers.image_starts)[-min(2, len(rows))])  # one may be damaged
        self._sample = _Sample(max(longest, HEAD_SIZE) + SIGNATURE_SIZE, headers.are_boxes())
        return self._heads(rows, records, headers)

    def holding(self, rows: Array, limit: int | None, divisible: bool) -> RecordImageFiles:
        catalog = self.container.holding(rows, limit, divisible)
        if catalog is self.container:
            return self
        view = copy.copy(self)
        view.container = catalog
        return view

    def _read_headers(
        self, rows: Array, size: int, probe: Probe | None
    ) -> tuple[RecordBatch, Headers]:
        """All labels, and the image's first bytes. `size` is what that takes of most records."""
        records = self.container.read(rows, size, probe)
        headers = Headers(records)
        needed = headers.image_starts + SIGNATURE_SIZE
        longer = np.flatnonzero(needed > size)
        if len(longer):
            records = records.updated(
                longer, self.container.read(rows[longer], needed[longer], probe)
            )
            headers = Headers(records)
        return records, headers

    def _heads(self, rows: Array, records: RecordBatch, headers: Headers) -> Heads:
        refs, ranges = records.refs, np.zeros(len(rows), IMAGE_RANGE)
        for name in ("file", "length", "checksum", "width", "height", "kind"):
            ranges[name] = refs[name]
        ranges["offset"] = refs["offset"] + FRAME_SIZE
        ranges["image_start"] = headers.image_starts
        if headers.may_have_fields():
            ranges["tail_size"] = headers.tail_sizes()
        errors = dict(records.errors)
        for slot, why in headers.problems.items():
            errors.setdefault(slot, self.container.place(rows[slot]).error(*why))
        is_plain = refs["kind"] != int(ImageKind.UNPROBED)
        return Heads(ranges, is_plain, records.block, records.starts, errors, headers)

    def heads(self, rows: Array, turning: int | None, is_ahead: bool = False) -> Heads:
        probe = None if turning is None else Probe(turning)
        records, headers = self._read_headers(rows, self.sample.head_size, probe)
        if is_ahead:
            self.container.prefetch_rest(rows, records.refs)
        heads = self._heads(rows, records, headers)
        return with_tails(self.container, rows, heads) if self.reads_tails else heads

    def images(self, rows: Array, ranges: Array) -> Iterator[bytes | BadRecordError]:
        if len(rows) == 1:  # whose length a cache may not know
            try:
                yield _image_of(self.container.read_one(rows[0]).payload)
            except BadRecordError as error:
                yield error
        elif len(rows):
            records = self.container.read(rows, ranges["length"])
            for slot in range(len(rows)):
                yield records.errors.get(slot) or _image_of(records.payload(slot).data)

    def lazy_image(self, row: int, image_start: int, tail_size: int = 0) -> LazyPayload:
        return self.container.lazy_payload(row, image_start, tail_size)


def _image_of(payload: bytes | memoryview) -> bytes:
    has_header = not header_problem(int.from_bytes(payload[:4], "little"), len(payload))
    return image_in(payload) if has_header else b""
