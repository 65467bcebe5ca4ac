"""Reading records for `label="objects"`: their detection labels, with their annotations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...base.types import Array, ragged
from ...errors import LEAVE_OUT, file_error
from ...fields.boxes import Boxes, Problems
from ...fields.object_column import Objects
from ...fields.object_dicts import targets_of
from ...fields.object_records import lacking, objects_of
from ...fields.objects import ObjectsField
from ...records.annotation import IMAGE_ID, OBJECT, Annotation, annotation_in, are_usable
from ...records.checks import sampled
from ...records.fields import FieldsError, decode_fields
from .classes import shard_sets
from .files import RecordImageFiles
from .headers import Headers
from .label_kinds import LabelKind, in_pixels
from .renumbering import Numbering, renumber

_SAMPLE = 16
_OR_SKIP = " Or let the DataLoader replace the record with on_error='skip'."
_SOURCES = {"masks": "that have outlines", "keypoints": "that have keypoints"}


class _Parsed(NamedTuple):
    """The labels' boxes, in fractions, and each record's fields. A bad record has no annotation."""

    boxes: Boxes
    annotations: list[Annotation | None]
    image_ids: dict[int, Any]  # by slot, for the records that store one


class ObjectsKind(LabelKind):
    """A dict for each image. `target_keys` are the keys that it is to have besides the usual."""

    name = "objects"
    has_places = reads_fields = True

    def __init__(self, target_keys: Sequence[str] = ()) -> None:
        self._field = ObjectsField(target_keys)

    def field(self) -> ObjectsField:
        return self._field

    def check_files(self, files: RecordImageFiles) -> None:
        catalog = files.container
        firsts = sorted(set(shard_sets(catalog.storage.names))) if self._field.keys else []
        for number in firsts:
            rows = catalog.rows_of(number)
            rows = rows[sampled(catalog.files[number], len(rows), _SAMPLE)]
            if len(rows) and (key := self._mostly_lacking(files, rows)):
                path = catalog.storage.names[number]
                raise file_error(path, f"has no {key!r} for its objects", _pack_again(key))

    def _mostly_lacking(self, files: RecordImageFiles, rows: Array) -> str | None:
        """A key that most of those records cannot give. A few are left for their own reads."""
        heads = files.heads(rows, turning=None)
        assert heads.tails is not None
        parsed, bad = _parsed(heads.parsed, heads.tails), {*heads.errors, *heads.parsed.problems}
        telling = [
            annotation
            for slot, annotation in enumerate(parsed.annotations)
            if slot not in bad and (annotation is None or len(annotation.objects))
        ]
        lacks = Counter(lacking(annotation, self._field.keys) for annotation in telling)
        return next((key for key, count in lacks.items() if 2 * count > len(telling)), None)

    def parse(self, headers: Headers, tails: list[bytes] | None) -> _Parsed:
        assert tails is not None
        parsed, keys = _parsed(headers, tails), self._field.keys
        counts = np.bincount(parsed.boxes.slots, minlength=len(tails)).tolist()
        are_sound = _seem_sound([one for one in parsed.annotations if one])
        for slot, annotation in enumerate(parsed.annotations):
            problem = None
            if annotation:
                problem = annotation.count_problem(counts[slot])
                if not are_sound:
                    problem = problem or annotation.problem()
                elif "masks" in keys:
                    problem = problem or annotation.outline_problem()
            if problem:
                headers.problems.setdefault(slot, (problem, LEAVE_OUT))
            elif key := lacking(annotation, keys):
                why = f"has no {key!r} for one of its objects", _pack_again(key, _OR_SKIP)
                headers.problems.setdefault(slot, why)
        return _without(parsed, list(headers.problems))

    def renumber(self, numbering: Numbering, labels: _Parsed, files: Array) -> Problems:
        """The classes of all but the crowds are taken from the labels."""
        problems = renumber(numbering, labels.boxes, files)
        for slot, annotation in enumerate(labels.annotations):
            if annotation and annotation.objects["is_crowd"].any():
                objects = annotation.objects.copy()
                classes = objects["class"]
                for problem in renumber(numbering, classes, files[[slot] * len(classes)]).values():
                    problems.setdefault(slot, problem)
                labels.annotations[slot] = annotation._replace(objects=objects)
        return problems

    def completed(self, labels: _Parsed, sizes: Array, keys: Array) -> Objects:
        return _objects(labels, sizes, keys, self._field.keys)

    def listed(self, labels: _Parsed, sizes: Array, keys: Array) -> Array:
        """The masks of a whole dataset would not fit in memory, so they are left out."""
        objects = _objects(labels, sizes, keys, self._field.keys - {"masks"})
        return ragged([target.values for target in targets_of([objects])])

    def classes_of(self, labels: _Parsed) -> tuple[Array, Array]:
        classes, slots = [labels.boxes.rows[:, 4]], [labels.boxes.slots]
        for slot, annotation in enumerate(labels.annotations):
            if annotation:  # for its crowds
                classes.append(annotation.objects["class"])
                slots.append(np.full(len(annotation.objects), slot))
        return np.concatenate(classes), np.concatenate(slots)

    def with_background(self, entries: list[Any], background: Any) -> list[Any]:
        return [background, *entries]


def _pack_again(key: str, other_remedy: str = "") -> str:
    source = _SOURCES.get(key, "of its boxes")
    return (
        f"Pack it again with gluon-records pack --boxes, from annotations {source}, or leave "
        f"{key!r} out of target_keys.{other_remedy}"
    )


def _parsed(headers: Headers, tails: list[bytes]) -> _Parsed:
    parsed = _Parsed(headers.boxes(), [None] * len(tails), {})
    for slot in np.flatnonzero(headers.promised_field_sizes() * headers.valid).tolist():
        try:
            fields = decode_fields(tails[slot])
        except FieldsError as error:
            headers.problems.setdefault(slot, (str(error), LEAVE_OUT))
            continue
        parsed.annotations[slot] = annotation_in(fields)
        if IMAGE_ID in fields:
            parsed.image_ids[slot] = fields[IMAGE_ID]
    return parsed


def _seem_sound(annotations: list[Annotation]) -> bool:
    """Whether all their numbers but the outlines' are usable. It is quicker than asking each."""
    if not annotations:
        return True
    objects = np.frombuffer(b"".join(one.objects.tobytes() for one in annotations), OBJECT)
    keypoints = np.frombuffer(b"".join(one.keypoints.tobytes() for one in annotations), "<f4")
    matrices = np.array([one.to_image for one in annotations])
    numbers = matrices, objects["box"], objects["area"], keypoints
    if not all(are_usable(values) for values in numbers):
        return False
    return bool(np.linalg.det(matrices[:, :, :2]).all())


def _without(parsed: _Parsed, slots: list[int]) -> _Parsed:
    """Bad records go through the steps with the others, so they must have no objects."""
    if not slots:
        return parsed
    for slot in slots:
        parsed.annotations[slot] = None
    rows, owners, widths = parsed.boxes
    is_good = ~np.isin(owners, slots)
    return parsed._replace(boxes=Boxes(rows[is_good], owners[is_good], widths))


def _objects(parsed: _Parsed, sizes: Array, keys: Array, target_keys: frozenset[str]) -> Objects:
    image_ids = [parsed.image_ids.get(slot, key) for slot, key in enumerate(keys.tolist())]
    boxes = in_pixels(parsed.boxes, sizes)
    return objects_of(boxes, sizes, image_ids, parsed.annotations, target_keys)
