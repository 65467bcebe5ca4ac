"""The two sources on .rec files: the records' bytes, and their images with their labels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...base.caching import cached_property
from ...base.types import Array, ragged
from ...errors import BadRecordError
from ...fields.boxes import Boxes, BoxesField
from ...fields.field import Field
from ...fields.images import ImageField
from ...fields.labels import UndeclaredLabel
from ...records.catalog import Catalog
from ..image_files import Heads
from ..images import ImageSource
from ..source import Reading
from ..stored import StoredSource
from ..stored_images import StoredImages
from ..user_dataset import Items
from .classes import separate, shared_names
from .files import RecordImageFiles
from .headers import HEAD_SIZE, Headers, join_labels
from .merged_classes import merged
from .renumbering import Numbering, renumber, renumber_stored_boxes

Errors = dict[int, BadRecordError]

_HEADS_AT_ONCE, _IMAGES_AT_ONCE = 1 << 13, 64
_PARSERS = {"stored": Headers.stored, "class": Headers.classes, "boxes": Headers.boxes}
_RENUMBERING = (
    "To be renumbered, a class must be a whole number that any classes.json beside its file names. "
    "Mend the label or that file, or keep the stored numbers with classes='shared'. For more than "
    "2^24 classes, use label='class'."
)


class _Payloads:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def __getitem__(self, row: int) -> bytes:
        return self._catalog.read_one(row).payload


class RecordBytes(StoredSource):
    """Sample i is the payload of record i."""

    gives_items = True
    container: Catalog

    def __init__(self, catalog: Catalog) -> None:
        self.container = catalog

    def read(self, rows: Array, reading: Reading) -> list[Any]:
        return [Items(_Payloads(self.container.holding(rows)), rows)]

    def class_names(self) -> list[str] | None:
        return shared_names(self.container)

    def class_numbers(self) -> Array:
        raise AttributeError("records that are not read as images have no .targets")


class RecordSource(ImageSource):
    """Samples of (image, label). `label` and `classes` are `ImageRecordDataset`'s arguments."""

    container: Catalog
    files: RecordImageFiles
    _numbering: Numbering | None = None

    def __init__(
        self, catalog: Catalog, image: ImageField, label: str | None, classes: str | None = "shared"
    ) -> None:
        fields = {"boxes": BoxesField(), None: UndeclaredLabel(catalog.files[0].path)}
        super().__init__(RecordImageFiles(catalog), image, fields.get(label, Field()))
        self._label = label or "stored"
        if classes == "separate":
            self._numbering = separate(catalog, self._largest_class)
        elif classes is None:
            self._numbering = merged(catalog)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "labels"}

    def read(self, rows: Array, reading: Reading) -> list[Any]:
        images, labels = super().read(rows, reading)
        return [images, _in_pixels(labels, images.sizes)]

    def _labels_of(self, rows: Array, heads: Heads, images: StoredImages) -> Any:
        headers = heads.parsed or Headers(heads)
        labels = _PARSERS[self._label](headers)
        for slot, error in self._renumber_and_check(
            labels, rows, headers, heads.ranges["file"]
        ).items():
            images.reject(slot, error)
        return labels

    def _renumber_and_check(
        self, labels: Any, rows: Array, headers: Headers, files: Array
    ) -> Errors:
        """Give the classes their numbers in this dataset, and return the bad labels' errors."""
        problems = dict(headers.problems)
        if self._numbering:
            # A stored detection label starts with the length of its own header, not with a class.
            are_stored_boxes = not isinstance(labels, Boxes) and (
                bool(self._numbering.names) and self.has_detection_labels()
            )
            change = renumber_stored_boxes if are_stored_boxes else renumber
            for slot, problem in change(self._numbering, labels, files).items():
                problems.setdefault(slot, (problem, _RENUMBERING))
        return {
            slot: self.container.place(rows[slot]).error(*why) for slot, why in problems.items()
        }

    def has_detection_labels(self) -> bool:
        return len(self) > 0 and self.files.sample.has_detection_labels

    def _read_labels(self, rows: Array, label: str) -> tuple[Array, Errors]:
        """Without the images, unless boxes need their sizes. `label` may also be "first"."""
        if label == "boxes":
            images, heads = self._find(rows, Reading())
            boxes = self._labels_of(rows, heads, images)
            images.open_others(heads, Reading().most_held)
            boxes = _in_pixels(boxes, images.sizes)
            return ragged(list(map(boxes.of, range(len(rows))))), images.errors
        if label == "stored":
            heads = self.files.heads(rows, turning=None)
            headers, files, errors = heads.parsed, heads.ranges["file"], heads.errors
            labels = headers.stored()
        else:
            records = self.container.read(rows, HEAD_SIZE)
            headers, files, errors = Headers(records), records.refs["file"], records.errors
            labels = headers.classes() if label == "class" else headers.first_labels()
        return labels, {**self._renumber_and_check(labels, rows, headers, files), **errors}

    def _chunks(self, rows: Array) -> Iterator[Array]:
        step = _IMAGES_AT_ONCE if self._label == "boxes" else _HEADS_AT_ONCE
        return (rows[at : at + step] for at in range(0, len(rows), step))

    def _all_labels(self, label: str) -> Array:
        parts = []
        for rows in self._chunks(np.arange(len(self))):
            labels, errors = self._read_labels(rows, label)
            if errors:
                raise errors[min(errors)]
            parts.append(labels)
        labels = join_labels(parts) if parts else np.empty(0, np.float32)
        labels.flags.writeable = False
        return labels

    def _largest_class(self, rows: Array) -> int:
        """Bad records are left for the reads that meet them."""
        largest, has_boxes = -1, self._label == "boxes"
        for chunk in self._chunks(rows):
            labels, errors = self._read_labels(chunk, "boxes" if has_boxes else "class")
            labels = np.delete(labels, list(errors))
            classes = [one[:, 4].max(initial=-1) for one in labels] if has_boxes else labels
            largest = max(largest, int(np.max(classes, initial=-1)))
        return largest

    @cached_property
    def labels(self) -> Array:
        return self._all_labels(self._label)

    def class_names(self) -> list[str] | None:
        return self._numbering.names if self._numbering else shared_names(self.container)

    def class_numbers(self) -> Array:
        if self._label == "boxes":
            raise AttributeError("a dataset of boxes has no .targets; its classes are in .labels")
        if self._label == "class":
            return self.labels
        firsts = self._all_labels("first")
        with np.errstate(invalid="ignore"):
            classes = firsts.astype(np.int64)
        others = np.flatnonzero(classes != firsts)
        if len(others):
            raise AttributeError(
                f"this dataset has no .targets, because {self.name(others[0])} has the label "
                f"{firsts[others[0]]!s}, which is no class number. See .labels."
            )
        classes.flags.writeable = False
        return classes


def _in_pixels(labels: Any, sizes: Array) -> Any:
    """Boxes are stored in fractions of their image."""
    if isinstance(labels, Boxes):
        labels.rows[:, :4] *= np.tile(sizes, 2).take(labels.slots, axis=0)
    return labels
