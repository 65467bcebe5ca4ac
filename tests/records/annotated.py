"""Records with stored fields, written without `pack`."""

import json

import numpy as np

from gluon_records import recordio
from gluon_records.records.annotation import OBJECT, Annotation
from gluon_records.records.fields import encode_fields, id2_for

from ..support import encode, picture, write_payloads

SIZE = 64, 48
BOXES = [(4, 6, 20, 30), (30, 10, 60, 22)]
CROWD_BOX = 10, 36, 14, 40


def annotation(classes=(0, 1), crowd=None, shift=0):
    """Of an image of SIZE: rectangles with two keypoints each, and perhaps a crowd of runs."""
    boxes = np.array(BOXES, float)[: len(classes)] + shift
    objects = np.zeros(len(classes) + (crowd is not None), OBJECT)
    own, runs = objects[: len(classes)], np.empty(0)
    own["box"], own["class"], own["polygon_count"] = boxes, classes, 1
    own["area"] = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    keypoints = np.zeros((len(objects), 2, 3))
    keypoints[: len(classes)] = np.dstack([boxes.reshape(-1, 2, 2), np.full((len(boxes), 2), 2)])
    if crowd is not None:
        columns = filled(CROWD_BOX).T.ravel()
        runs = np.diff([0, *np.flatnonzero(np.diff(columns)) + 1, len(columns)])
        objects[-1] = 0, CROWD_BOX, 16, crowd, 1, 0, len(runs)
    points = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)
    to_image = np.eye(2, 3) / (*SIZE, 1)
    return Annotation(SIZE, to_image, objects, np.full(len(boxes), 4), points, runs, keypoints)


def filled(box):
    left, top, right, bottom = map(int, box)
    mask = np.zeros(SIZE[::-1], np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


def label_of(annotated):
    own = annotated.objects["is_crowd"] == 0
    rows = np.column_stack([annotated.objects["class"], annotated.boxes_in_image()])[own]
    return [2, 5, *(rows.ravel() if len(rows) else [-1] * 5)]


def with_fields(image, fields, label=0, key=0):
    """A payload. `fields` may be encoded already."""
    tail = fields if isinstance(fields, bytes) else encode_fields(fields)
    return recordio.pack((0, label, key, id2_for(tail)), image + tail)


def annotated_record(annotated, key=0, image=None, label=None, **fields):
    image = encode(picture(*SIZE, key)) if image is None else image
    label = label_of(annotated) if label is None else label
    return with_fields(image, {"objects": annotated, **fields}, label, key)


def write_annotated(path, annotations, names=None, ids=None):
    write_payloads(path, [annotated_record(one, key) for key, one in enumerate(annotations)])
    if names:
        column = {"name": "class", "classes": names, **({"ids": ids} if ids else {})}
        path.with_suffix(".classes.json").write_text(
            json.dumps({"version": 1, "columns": [column]})
        )
    return path
