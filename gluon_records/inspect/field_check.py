"""Checking a record's stored fields, and that its annotation says what its label does."""

from __future__ import annotations

from array import array
from collections import defaultdict

import numpy as np

from ..base.messages import some
from ..base.types import Array
from ..fields.boxes import parse_boxes
from ..records.annotation import FIELD_NAME, IMAGE_ID, Annotation, annotation_in
from ..records.fields import FieldsError, fields_in, size_of_fields
from ..records.header import HEADER, unpack

_TOLERANCE = 1e-4  # of the image's size, for the rounding of a label to float32


class FieldCheck:
    """Checks each record, and that all have the same names. A dataset reads those from a few."""

    def __init__(self) -> None:
        self._problems: dict[int, str] = {}
        self._offsets: defaultdict[frozenset[str], array[int]] = defaultdict(lambda: array("q"))

    def add(self, offset: int, payload: bytes) -> None:
        """Check a record whose header has no problem."""
        if problem := fields_problem(payload):
            self._problems[offset] = problem
        else:
            self._offsets[_names(payload)].append(offset)

    def problems(self) -> dict[int, str]:
        """Return what is wrong with each bad record, by its offset."""
        problems = dict(self._problems)
        usual = max(self._offsets, key=lambda names: len(self._offsets[names]), default=frozenset())
        for names in self._offsets.keys() - {usual}:
            problem = f"has {_listed(names)}, where most records have {_listed(usual)}"
            problems.update(dict.fromkeys(self._offsets[names], problem))
        return problems


def _listed(names: frozenset[str]) -> str:
    if not names:
        return "no stored fields"
    return f"the stored field{'s' * (len(names) > 1)} {some(sorted(names), 12)}"


def _names(payload: bytes) -> frozenset[str]:
    """Return those of its fields that all records of a file must share."""
    if not size_of_fields(HEADER.unpack_from(payload)[3]):
        return frozenset()
    header, data = unpack(payload)
    return frozenset(fields_in(data, header.id2)) - {FIELD_NAME, IMAGE_ID}


def fields_problem(payload: bytes) -> str | None:
    """Return what is wrong with those of a record whose header has no problem."""
    if not size_of_fields(HEADER.unpack_from(payload)[3]):
        return None
    header, data = unpack(payload)
    try:
        annotation = annotation_in(fields_in(data, header.id2))
    except FieldsError as error:
        return str(error)
    if annotation is None:
        return None
    label = np.array(header.label, np.float32, ndmin=1)
    return annotation.problem() or _disagreement(annotation, label)


def _disagreement(annotation: Annotation, label: Array) -> str | None:
    with np.errstate(invalid="ignore"):
        boxes, refused = parse_boxes(label, np.zeros(1, np.int64), np.array([len(label)]))
    if refused:
        return f"has an annotation beside a label that {refused[0]}"
    if problem := annotation.count_problem(len(boxes.rows)):
        return problem
    count = len(boxes.rows)
    corners = annotation.boxes_in_image()[:count]
    differences = {
        "class": annotation.objects["class"][:count] != boxes.rows[:, 4],
        "box": (np.abs(corners - boxes.rows[:, :4].clip(0, 1)) > _TOLERANCE).any(axis=1),
    }
    for part, differs in differences.items():
        if differs.any():
            return (
                f"has an annotation and a label that disagree on the {part} of its object "
                f"{differs.argmax() + 1:,}"
            )
    return None
