"""Checking a record's stored fields, and that its annotation says what its label does."""

from __future__ import annotations

import numpy as np

from ..base.types import Array
from ..fields.boxes import parse_boxes
from ..records.annotation import Annotation, annotation_in
from ..records.fields import FieldsError, fields_in, size_of_fields
from ..records.header import HEADER, unpack

_TOLERANCE = 1e-4  # of the image's size, for the rounding of a label to float32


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
