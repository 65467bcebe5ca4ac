"""Where samples come from, before any transform."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..base.caching import cached_property
from ..base.types import Array
from ..errors import BadRecordError, Place
from ..images.encoded import Decoding
from ..records.catalog import Catalog
from ..records.checks import spread
from .boxes import Boxes
from .cached_batch import CachedBatch, CachePart
from .classes import SeparateClasses, separate, shared_names
from .damage_log import DamageLog
from .dark_images import check_not_all_dark
from .image_batch import SIGNATURE_SIZE, ImageBatch, is_read_in_pieces, read_heads, signature
from .labels import HEAD_SIZE, Headers, join_labels, ragged
from .merged_classes import MergedClasses, merged
from .renumbering import renumber, renumber_stored_boxes
from .seek_index import SeekIndex

_HEADS_AT_ONCE, _IMAGES_AT_ONCE = 1 << 13, 64
_ARRAY_HEAD = 1 << 13
_RENUMBERING = (
    "To be renumbered, a class must be a whole number that any classes.json beside its file names. "
    "Mend the label or that file, or keep the stored numbers with classes='shared'. For more than "
    "2^24 classes, use label='class'."
)


class RecordSource:
    """Item i is the payload of row i."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def __len__(self) -> int:
        return len(self.catalog)

    def __getitem__(self, row: int) -> bytes:
        catalog = self.catalog
        if catalog.storage.is_remote:  # one request, for the frame and the payload
            catalog = catalog.holding(np.array([row]))
        return catalog.read_one(row).payload

    @property
    def keys(self) -> Array:
        return self.catalog.keys

    @property
    def fingerprints(self) -> list[Any]:
        return self.catalog.fingerprints

    def class_names(self) -> list[str] | None:
        return shared_names(self.catalog)

    def class_numbers(self) -> Array:
        raise AttributeError("records that are not read as images have no .targets")

    def source_paths(self, rows: Array) -> list[str | None] | None:
        return self.catalog.source_paths(rows)

    def image_sides(self, rows: Array) -> list[tuple[ImageSource, Array]]:
        """Where the samples' images lie, and their targets if those are images too."""
        return []

    def place(self, row: int) -> Place:
        return self.catalog.place(row)

    def ranges(self, rows: Array) -> tuple[Array, Array, Array] | None:
        """What a slow storage will be asked for, unless these records are read in pieces."""
        return self.catalog.ranges(rows)

    def holding(self, rows: Array) -> RecordSource:
        """One that has read these rows all at once, if reads are slow."""
        catalog = self.catalog.holding(rows)
        return self if catalog is self.catalog else RecordSource(catalog)

    def prefetch(self, rows: Array) -> None:
        if not self.catalog.storage.is_remote:
            self.catalog.prefetch(rows)

    def check_unchanged(self) -> None:
        self.catalog.check_unchanged()


class _Typical(NamedTuple):
    head_size: int
    read_whole: bool
    has_jpegs: bool = True
    has_detection_labels: bool = False


class ImageSource(RecordSource):
    # Older pickles lack these.
    _damage: DamageLog | None = None
    _separate: SeparateClasses | None = None
    _merged: MergedClasses | None = None
    _seek_index = SeekIndex(0, 0)
    cached: CachePart | None = None
    _is_depth_checked = False

    def __init__(
        self, catalog: Catalog, decoding: Decoding, label: str, classes: str | None = "shared"
    ) -> None:
        super().__init__(catalog)
        self.decoding, self.label = decoding, label
        self._damage = None if decoding.strict else DamageLog(len(catalog))
        self._seek_index = SeekIndex(sum(catalog.storage.sizes), len(catalog))
        if classes == "separate":
            self._separate = separate(catalog, self._largest_class)
        elif classes is None:
            self._merged = merged(catalog)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "labels"}

    @cached_property
    def _typical(self) -> _Typical:
        """What a sample of the records is like."""
        rows = spread(len(self), 16)
        records, headers = read_heads(self.catalog, rows, HEAD_SIZE + SIGNATURE_SIZE)
        large = any(is_read_in_pieces(records, headers, slot) for slot in range(len(rows)))
        longest = int(np.sort(headers.image_starts)[-min(2, len(rows))])  # one may be damaged
        has_jpegs = any(
            signature(records, headers, slot)[:2] == b"\xff\xd8" for slot in range(len(rows))
        )
        return _Typical(
            max(longest, HEAD_SIZE) + SIGNATURE_SIZE, not large, has_jpegs, headers.are_boxes()
        )

    def check_depth(self) -> None:
        """Once, before the first image is decoded."""
        if self.decoding.flag_is_default and not self._is_depth_checked:
            if not self._typical.has_jpegs:
                check_not_all_dark(self.catalog, self.decoding)
            self._is_depth_checked = True

    @property
    def has_detection_labels(self) -> bool:
        return len(self) > 0 and self._typical.has_detection_labels

    def image_sides(self, rows: Array) -> list[tuple[ImageSource, Array]]:
        return [(self, rows)]

    def with_caches(self, parts: list[CachePart]) -> ImageSource:
        """`parts` has one for each of its `image_sides`."""
        if len(self):  # now, or each new worker would read for it
            vars(self)["_typical"] = self._typical
        source = copy.copy(self)
        (source.cached,) = parts
        return source

    def _to_read(self, rows: Array) -> Array:
        return rows[~self.cached.find(rows).hits] if self.cached else rows

    def prefetch(self, rows: Array) -> None:
        if self._typical.read_whole and len(rows := self._to_read(rows)):
            super().prefetch(rows)

    def ranges(self, rows: Array) -> tuple[Array, Array, Array] | None:
        wanted = self._typical.read_whole and len(rows := self._to_read(rows))
        return self.catalog.ranges(rows) if wanted else None

    def open(self, rows: Array, most_held: float = math.inf, prefetch: bool = False) -> ImageBatch:
        head_size, read_whole = self._typical[:2]
        found = self.cached.find(rows) if self.cached else None
        misses = ~found.hits if found else slice(None)
        catalog, to_read = self.catalog, rows[misses]
        if len(to_read):
            limit = None if read_whole else _ARRAY_HEAD
            catalog = catalog.holding(to_read, limit, most_held < math.inf)
        arguments = catalog, rows, self.decoding, self.label, head_size, most_held, self._damage
        batch = CachedBatch(found, *arguments) if found else ImageBatch(*arguments)
        batch.seek_index = self._seek_index.block
        self._renumber(batch.labels, rows, batch.refs, batch.errors)
        batch.refs["width"][list(batch.errors)] = 0
        if prefetch and read_whole and catalog is self.catalog and len(to_read):
            self.catalog.prefetch_rest(to_read, batch.refs[misses])
        return batch

    def _renumber(
        self, labels: Array | Boxes, rows: Array, refs: Array, errors: dict[int, BadRecordError]
    ) -> None:
        if not (numbering := self._separate or self._merged):
            return
        # A stored detection label starts with the length of its own header, and not with a class.
        if not isinstance(labels, Boxes) and numbering.names and self.has_detection_labels:
            problems = renumber_stored_boxes(numbering, labels, refs["file"])
        else:
            problems = renumber(numbering, labels, refs["file"])
        for slot, problem in problems.items():
            errors.setdefault(slot, self.place(rows[slot]).error(problem, _RENUMBERING))

    def _labels_of(self, rows: Array, label: str) -> tuple[Array, dict[int, BadRecordError]]:
        if label == "boxes":  # in pixels, so the images' sizes are needed
            batch = self.open(rows)
            return ragged(list(map(batch.label, range(len(rows))))), batch.errors
        if label == "stored":
            records, headers = read_heads(self.catalog, rows, self._typical.head_size)
            labels = headers.stored()
        else:
            headers = Headers(records := self.catalog.read(rows, HEAD_SIZE))
            labels = headers.classes() if label == "class" else headers.first_labels()
        errors = {s: self.place(rows[s]).error(*why) for s, why in headers.problems.items()}
        errors.update(records.errors)
        self._renumber(labels, rows, records.refs, errors)
        return labels, errors

    def _chunks(self, rows: Array) -> Iterator[Array]:
        step = _IMAGES_AT_ONCE if self.label == "boxes" else _HEADS_AT_ONCE
        return (rows[at : at + step] for at in range(0, len(rows), step))

    def _all_labels(self, label: str) -> Array:
        parts = []
        for rows in self._chunks(np.arange(len(self))):
            labels, errors = self._labels_of(rows, label)
            if errors:
                raise errors[min(errors)]
            parts.append(labels)
        labels = join_labels(parts) if parts else np.empty(0, np.float32)
        labels.flags.writeable = False
        return labels

    def _largest_class(self, rows: Array) -> int:
        """Bad records are left for the reads that meet them."""
        largest, has_boxes = -1, self.label == "boxes"
        for chunk in self._chunks(rows):
            labels, errors = self._labels_of(chunk, "boxes" if has_boxes else "class")
            labels = np.delete(labels, list(errors))
            classes = [one[:, 4].max(initial=-1) for one in labels] if has_boxes else labels
            largest = max(largest, int(np.max(classes, initial=-1)))
        return largest

    @cached_property
    def labels(self) -> Array:
        return self._all_labels(self.label)

    def class_names(self) -> list[str] | None:
        numbering = self._separate or self._merged
        return numbering.names if numbering else super().class_names()

    def class_numbers(self) -> Array:
        if self.label == "boxes":
            raise AttributeError("a dataset of boxes has no .targets; its classes are in .labels")
        if self.label == "class":
            return self.labels
        firsts = self._all_labels("first")
        with np.errstate(invalid="ignore"):
            classes = firsts.astype(np.int64)
        if len(others := np.flatnonzero(classes != firsts)):
            raise AttributeError(
                f"this dataset has no .targets, because {self.place(others[0])} has the label "
                f"{firsts[others[0]]!s}, which is no class number. See .labels."
            )
        classes.flags.writeable = False
        return classes
