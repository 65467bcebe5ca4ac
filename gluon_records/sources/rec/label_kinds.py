"""The ways to read a record's label, which `ImageRecordDataset` chooses with `label=`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...base.types import Array, ragged
from ...fields.boxes import Boxes, BoxesField, Problems
from ...fields.field import Field
from .files import RecordImageFiles
from .headers import Headers
from .renumbering import Numbering, renumber


class LabelKind:
    """How the headers of some records become a column. This base gives labels as they are stored.

    A source calls `parse`, then `renumber` if its files number their classes differently, and
    `completed` once it knows the images' sizes.
    """

    name = "stored"
    has_places = False  # whether a label is made of objects in the image, and so needs its size
    reads_fields = False  # whether it needs the record's stored fields

    def field(self) -> Field:
        return Field()

    def check_files(self, files: RecordImageFiles) -> None:
        """Raise if a sample of their records shows that they cannot give such labels."""

    def parse(self, headers: Headers, tails: list[bytes] | None) -> Any:
        """Return the labels, and note the bad ones in `headers.problems`.

        If it `reads_fields`, `tails` has each record's encoded fields.
        """
        return headers.stored()

    def renumber(self, numbering: Numbering, labels: Any, files: Array) -> Problems:
        """Change, in place, the classes in what `parse` gave."""
        return renumber(numbering, labels, files)

    def completed(self, labels: Any, sizes: Array, keys: Array) -> Any:
        """Return the column of its field, for images of those sizes in records with those keys."""
        return labels

    def listed(self, labels: Any, sizes: Array, keys: Array) -> Array:
        """Return what `dataset.labels` holds for them."""
        return labels

    def classes_of(self, labels: Any) -> tuple[Array, Array]:
        """If it `has_places`: the class and the slot of each object in what `parse` gave."""
        raise NotImplementedError

    def with_background(self, entries: list[Any], background: Any) -> list[Any]:
        """Return an entry for each delivered class, given one for each stored class."""
        return entries


class ClassKind(LabelKind):
    """The label's first value, as int64."""

    name = "class"

    def parse(self, headers: Headers, tails: list[bytes] | None) -> Array:
        return headers.classes()


class FirstValueKind(LabelKind):
    """The label's first value, as it is stored."""

    name = "first"

    def parse(self, headers: Headers, tails: list[bytes] | None) -> Array:
        return headers.first_labels()


class BoxesKind(LabelKind):
    """GluonCV's detection layout, as rows in pixels."""

    name = "boxes"
    has_places = True

    def field(self) -> Field:
        return BoxesField()

    def parse(self, headers: Headers, tails: list[bytes] | None) -> Boxes:
        return headers.boxes()

    def completed(self, labels: Boxes, sizes: Array, keys: Array) -> Boxes:
        return in_pixels(labels, sizes)

    def listed(self, labels: Boxes, sizes: Array, keys: Array) -> Array:
        boxes = self.completed(labels, sizes, keys)
        return ragged(list(map(boxes.of, range(len(sizes)))))

    def classes_of(self, labels: Boxes) -> tuple[Array, Array]:
        return labels.rows[:, 4], labels.slots


PLAIN_KINDS = {kind.name: kind() for kind in (LabelKind, ClassKind, BoxesKind)}


def in_pixels(boxes: Boxes, sizes: Array) -> Boxes:
    """Scale, in place, boxes that are in fractions of their images."""
    boxes.rows[:, :4] *= np.tile(sizes, 2).take(boxes.slots, axis=0)
    return boxes
