"""Making the column of objects from records' detection labels and annotations."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..base.types import Array
from ..images.outlines import Outlines, rectangles_of_runs
from ..records.annotation import OBJECT, Annotation
from ..transforms.course import CORNERS, chained, identities, limits_of, mapped, scalings
from .boxes import Boxes
from .object_column import Objects

FIRST_CLASS = 1  # torchvision's detectors take 0 for the background


def lacking(annotation: Annotation | None, keys: Collection[str]) -> str | None:
    """Return one of the target's `keys` that a record cannot give, if there is any."""
    if annotation is None:
        return min(keys, default=None)
    if "masks" in keys:
        # A crowd without an outline covers its box.
        objects = annotation.objects
        if not (objects["polygon_count"] | objects["run_count"] | objects["is_crowd"]).all():
            return "masks"
    has_keypoints = annotation.keypoints.shape[1] > 0 or not len(annotation.objects)
    return "keypoints" if "keypoints" in keys and not has_keypoints else None


def objects_of(
    boxes: Boxes,
    sizes: Array,
    image_ids: Sequence[Any],
    annotations: Sequence[Annotation | None],
    keys: Collection[str],
) -> Objects:
    """Return the column for some images. `boxes` are their labels' objects, in pixels.

    If there are `keys`, a slot without an annotation is a bad sample, and gets no objects. Each
    annotation must have as many objects that are not crowds as its label, and no `lacking` key.
    """
    matrices = identities(len(sizes))
    annotated = [slot for slot, one in enumerate(annotations) if one is not None]
    present = [one for one in annotations if one is not None]
    if present:
        to_pixels = scalings(sizes[annotated], np.zeros(2))
        matrices[annotated] = chained(np.array([one.to_image for one in present]), to_pixels)
    slots, outlines = boxes.slots, None
    values = {"boxes": boxes.rows[:, :4], "labels": boxes.rows[:, 4].astype(np.int64)}
    if keys:
        is_good = np.isin(slots, annotated)
        slots = np.array(annotated, np.int64).repeat([len(one.objects) for one in present])
        in_label = {key: array[is_good] for key, array in values.items()}
        values = _annotated_values(present, in_label, matrices[slots], sizes[slots], keys)
        outlines = _outlines(present, matrices[slots]) if "masks" in keys else None
        wanted = (values["iscrowd"] == 0) | ("iscrowd" in keys)
        values = {key: values[key][wanted] for key in values if key in {*in_label, *keys}}
        slots, outlines = slots[wanted], outlines and outlines.select(wanted)
    values["labels"] = values["labels"] + FIRST_CLASS
    others = [{"image_id": one} for one in image_ids]
    return Objects(slots, values, outlines, sizes, limits_of(0 * sizes, sizes), matrices, others)


def _annotated_values(
    annotations: list[Annotation],
    in_label: dict[str, Array],
    matrices: Array,
    sizes: Array,
    keys: Collection[str],
) -> dict[str, Array]:
    """Return the values of every object, crowds too. `matrices` and `sizes` have a row for each."""
    objects = np.frombuffer(b"".join(one.objects.tobytes() for one in annotations), OBJECT)
    is_crowd = objects["is_crowd"] != 0
    corners = mapped(objects["box"][:, CORNERS], matrices).clip(0, sizes[:, None])
    values = {
        "boxes": np.hstack([corners.min(axis=1), corners.max(axis=1)]),
        "labels": objects["class"].astype(np.int64),
        "iscrowd": is_crowd.astype(np.int64),
        "area": objects["area"] * np.abs(np.linalg.det(matrices[:, :, :2])),
    }
    for key, array in in_label.items():
        values[key][~is_crowd] = array
    if "keypoints" in keys:
        stored = _all_keypoints(annotations)
        points, visibility = np.split(stored, [2], axis=2)
        moved = np.where(visibility > 0, mapped(points, matrices), 0)
        values["keypoints"] = np.concatenate([moved, visibility], axis=2)
    return values


def _all_keypoints(annotations: list[Annotation]) -> Array:
    counts = {one.keypoints.shape[1] for one in annotations if len(one.objects)}
    if len(counts) > 1:
        raise ValueError(
            f"Some of these records have {min(counts)} keypoints for each object, and others "
            f"{max(counts)}. Open such files as separate datasets."
        )
    count = max(counts or [one.keypoints.shape[1] for one in annotations], default=0)
    own = [one.keypoints for one in annotations if len(one.objects)]
    return np.concatenate([np.empty((0, count, 3)), *own])


def _outlines(annotations: list[Annotation], matrices: Array) -> Outlines:
    none = np.empty((0, 2)), np.empty(0, np.int64), np.empty(0, np.int64)
    points, sizes, counts = map(np.concatenate, zip(none, *map(_polygons, annotations)))
    return Outlines.of(points, sizes, counts, matrices)


def _polygons(annotation: Annotation) -> tuple[Array, Array, Array]:
    """Return the points, each polygon's size and each object's polygons, with runs too."""
    counts = annotation.objects["polygon_count"]
    if counts.all():
        return annotation.points, annotation.polygon_sizes, counts
    sizes = np.split(annotation.polygon_sizes, counts.cumsum()[:-1].tolist())
    points = np.split(annotation.points, np.cumsum([int(own.sum()) for own in sizes])[:-1])
    runs = np.split(annotation.runs, annotation.objects["run_count"].cumsum()[:-1].tolist())
    for number in np.flatnonzero(counts == 0).tolist():
        if len(runs[number]):
            rectangles = rectangles_of_runs(runs[number], annotation.size[1])
        else:
            rectangles = annotation.objects["box"][number][CORNERS][None]
        points[number], sizes[number] = rectangles.reshape(-1, 2), np.full(len(rectangles), 4)
    return np.concatenate(points), np.concatenate(sizes), np.array(list(map(len, sizes)))
