"""Giving the classes in a batch of labels the numbers that they have in a dataset of many files."""

from __future__ import annotations

from typing import Union

import numpy as np

from ...base.types import Array
from ...fields.boxes import Boxes, Problems
from ...records.header import EXACT_INTEGERS
from .classes import SeparateClasses
from .merged_classes import MergedClasses

Numbering = Union[SeparateClasses, MergedClasses]


def _renumber_classes(numbering: Numbering, classes: Array, files: Array) -> Problems:
    """In place. Negative classes stay. The problems are by position in `classes`."""
    with np.errstate(invalid="ignore"):
        valid = (classes < numbering.counts[files]) & (classes % 1 == 0)
        changing = np.flatnonzero(valid & (classes >= 0))
    numbers = numbering.numbers(classes[changing].astype(np.int64), files[changing])
    problems = {
        at: f"has the class {classes[at]:g}, which its file does not have"
        for at in np.flatnonzero(~valid).tolist()
    }
    if classes.dtype.kind != "i":
        for at in changing[numbers > EXACT_INTEGERS].tolist():
            problems[at] = (
                f"has the class {classes[at]:g}, which a float32 cannot hold once it is renumbered"
            )
    classes[changing] = numbers
    return problems


def renumber(numbering: Numbering, labels: Array | Boxes, files: Array) -> Problems:
    """Renumber, in place, the labels of records from `files`: each box, or else the first value."""
    if isinstance(labels, Boxes):
        problems = _renumber_classes(numbering, labels.rows[:, 4], files[labels.slots])
        return {int(labels.slots[at]): problem for at, problem in problems.items()}
    if labels.dtype != object:
        return _renumber_classes(numbering, labels if labels.ndim == 1 else labels[:, 0], files)
    classes = np.array([np.ravel(label)[0] for label in labels])
    problems = _renumber_classes(numbering, classes, files)
    for slot, value in enumerate(classes):
        labels[slot] = np.append(value, labels[slot][1:]) if labels[slot].ndim else value
    return problems


def renumber_stored_boxes(numbering: Numbering, labels: Array, files: Array) -> Problems:
    """As `renumber`, for detection labels as they are stored: [A, B, extras, objects of B]."""
    problems: Problems = {}
    for slot, label in enumerate(labels):
        if np.size(label) < 2:
            continue
        start, width = label[:2].tolist()
        if not (2 <= start <= len(label) and 5 <= width < EXACT_INTEGERS):
            problems[slot] = "has a label that is not in the detection layout, as the others are"
            continue
        classes = label[int(start) :: int(width)]
        found = _renumber_classes(numbering, classes, np.full(len(classes), files[slot]))
        if found:
            problems[slot] = found[min(found)]
    return problems
