"""The two sources on .rec files: the records' bytes, and their images with their labels."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...base.caching import cached_property
from ...base.types import Array
from ...errors import BadRecordError
from ...fields.images import ImageField
from ...fields.labels import UndeclaredLabel
from ...records.annotation import IMAGE_ID
from ...records.catalog import Catalog
from ..cached_images import CachePart
from ..image_files import Heads
from ..images import ImageSource
from ..sizes import sizes_of
from ..source import Reading, Sizes, StoredValues
from ..stored import StoredSource
from ..stored_images import StoredImages
from ..user_dataset import Items
from .category_ids import category_ids
from .classes import separate, shared_names
from .files import RecordImageFiles
from .headers import HEAD_SIZE, Headers, join_labels
from .label_kinds import PLAIN_KINDS, ClassKind, FirstValueKind, LabelKind
from .merged_classes import merged
from .renumbering import Numbering, renumber_stored_boxes
from .stored_fields import field_names, read_values, values_in
from .tails import with_tails

Errors = dict[int, BadRecordError]

BACKGROUND = "__background__"
_HEADS_AT_ONCE, _IMAGES_AT_ONCE = 1 << 13, 64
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
    """Samples of (image, label). `label` and `classes` are `ImageRecordDataset`'s arguments.

    `label` may also be a `LabelKind`.
    """

    container: Catalog
    files: RecordImageFiles
    _numbering: Numbering | None = None

    def __init__(
        self,
        catalog: Catalog,
        image: ImageField,
        label: LabelKind | str | None,
        classes: str | None = "shared",
    ) -> None:
        self._kind = label if isinstance(label, LabelKind) else PLAIN_KINDS[label or "stored"]
        field = UndeclaredLabel(catalog.files[0].path) if label is None else self._kind.field()
        files = RecordImageFiles(catalog, reads_tails=self._kind.reads_fields)
        super().__init__(files, image, field)
        self._kind.check_files(files)
        if classes == "separate":
            self._numbering = separate(catalog, self._largest_class)
        elif classes is None:
            self._numbering = merged(catalog)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "labels"}

    @property
    def cache_identity(self) -> object:
        return super().cache_identity, self._kind.reads_fields

    def read(self, rows: Array, reading: Reading) -> list[Any]:
        images, labels, *values = super().read(rows, reading)
        return [images, self._kind.completed(labels, images.sizes, self.keys[rows]), *values]

    def with_cache(self, part: CachePart) -> ImageSource:
        """Its entries keep the stored fields too, which a later view may ask for."""
        source = super().with_cache(part)
        with contextlib.suppress(BadRecordError):  # which asking for them meets again
            if self.stored_field_names():
                source.files = RecordImageFiles(self.container, reads_tails=True)
        return source

    @cached_property
    def _field_names(self) -> list[str]:
        return field_names(self.container)

    def stored_field_names(self) -> list[str]:
        return list(self._field_names)

    def has_stored_field(self, name: str) -> bool:
        """A record that stores no id has its key for one."""
        return name == IMAGE_ID or super().has_stored_field(name)

    def stored_values(self, rows: Array, names: Sequence[str]) -> StoredValues:
        return read_values(self.container, rows, names)

    def _values_of(
        self, rows: Array, heads: Heads, images: StoredImages, names: Sequence[str]
    ) -> StoredValues:
        if heads.tails is None and self.cached:  # whose entries do not say where they lie
            return self.stored_values(rows, names)
        catalog: Any = images.container  # it may hold the records in memory
        if heads.tails is None:
            heads = with_tails(catalog, rows, heads)
        assert heads.tails is not None
        headers = heads.parsed or Headers(heads)
        return values_in(catalog, rows, headers, heads.tails, heads.errors, names)

    def image_sizes(self, rows: Array) -> Sizes:
        files = RecordImageFiles(self.container) if self.files.reads_tails else self.files
        return sizes_of(files, rows, self.decoding)

    def _labels_of(self, rows: Array, heads: Heads, images: StoredImages) -> Any:
        headers = heads.parsed or Headers(heads)
        labels, errors = self._parse(self._kind, rows, headers, heads.ranges["file"], heads.tails)
        for slot, error in errors.items():
            images.reject(slot, error)
        return labels

    def _parse(
        self,
        kind: LabelKind,
        rows: Array,
        headers: Headers,
        files: Array,
        tails: list[bytes] | None = None,
    ) -> tuple[Any, Errors]:
        """Return the labels, with this dataset's class numbers, and the bad ones' errors."""
        labels = kind.parse(headers, tails)
        problems = dict(headers.problems)
        if self._numbering:
            # A stored detection label starts with the length of its own header, not with a class.
            are_stored_boxes = not kind.has_places and (
                bool(self._numbering.names) and self.has_detection_labels()
            )
            change = renumber_stored_boxes if are_stored_boxes else kind.renumber
            for slot, problem in change(self._numbering, labels, files).items():
                problems.setdefault(slot, (problem, _RENUMBERING))
        place = self.container.place
        return labels, {slot: place(rows[slot]).error(*why) for slot, why in problems.items()}

    def has_detection_labels(self) -> bool:
        return len(self) > 0 and self.files.sample.has_detection_labels

    def _read_labels(self, rows: Array, kind: LabelKind) -> tuple[Array, Errors]:
        """Without the images, unless the labels need their sizes."""
        if kind.has_places:
            images, heads = self._find(rows, Reading())
            labels = self._labels_of(rows, heads, images)
            images.open_others(heads, Reading().most_held)
            return kind.listed(labels, images.sizes, self.keys[rows]), images.errors
        if kind.name == "stored":
            heads = self.files.heads(rows, turning=None)
            headers, files, errors = heads.parsed, heads.ranges["file"], heads.errors
        else:
            records = self.container.read(rows, HEAD_SIZE)
            headers, files, errors = Headers(records), records.refs["file"], records.errors
        labels, bad_labels = self._parse(kind, rows, headers, files)
        return labels, {**bad_labels, **errors}

    def _chunks(self, rows: Array) -> Iterator[Array]:
        step = _IMAGES_AT_ONCE if self._kind.has_places else _HEADS_AT_ONCE
        return (rows[at : at + step] for at in range(0, len(rows), step))

    def _all_labels(self, kind: LabelKind) -> Array:
        parts = []
        for rows in self._chunks(np.arange(len(self))):
            labels, errors = self._read_labels(rows, kind)
            if errors:
                raise errors[min(errors)]
            parts.append(labels)
        labels = join_labels(parts) if parts else np.empty(0, np.float32)
        labels.flags.writeable = False
        return labels

    def _good_classes(self, rows: Array) -> Array:
        """Bad records are left for the reads that meet them."""
        if not self._kind.has_places:
            classes, errors = self._read_labels(rows, ClassKind())
            return np.delete(classes, list(errors))
        images, heads = self._find(rows, Reading())
        classes, slots = self._kind.classes_of(self._labels_of(rows, heads, images))
        return classes[~np.isin(slots, list(images.errors))]

    def _largest_class(self, rows: Array) -> int:
        largest = (int(self._good_classes(chunk).max(initial=-1)) for chunk in self._chunks(rows))
        return max(largest, default=-1)

    @cached_property
    def labels(self) -> Array:
        return self._all_labels(self._kind)

    def _stored_class_names(self) -> list[str] | None:
        return self._numbering.names if self._numbering else shared_names(self.container)

    def class_names(self) -> list[str] | None:
        names = self._stored_class_names()
        return None if names is None else self._kind.with_background(names, BACKGROUND)

    def category_ids(self) -> list[Any] | None:
        names = self._stored_class_names()
        ids = category_ids(self.container, self._numbering, names) if names else None
        return None if ids is None else self._kind.with_background(ids, None)

    def class_numbers(self) -> Array:
        if self._kind.has_places:
            raise AttributeError(
                f"a dataset of {self._kind.name} has no .targets; its classes are in .labels"
            )
        if self._kind.name == "class":
            return self.labels
        firsts = self._all_labels(FirstValueKind())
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
