"""Completing an image's annotation with what only the image can say."""

from __future__ import annotations

import numpy as np

from ..base.types import Array
from ..images.formats import ImageError
from ..records.annotation import Annotation
from .lists.annotations import LARGEST_FRACTION, WITHOUT_DETAILS
from .lists.details import UNKNOWN_SIZE


def _in_pixels(draft: Annotation, size: tuple[int, int]) -> Annotation:
    """The boxes are fractions. Tools differ on whether the rest are, but the values show it."""
    objects, points, keypoints = draft.objects.copy(), draft.points, draft.keypoints
    objects["box"] *= np.tile(size, 2)
    objects["area"][objects["area"] <= LARGEST_FRACTION**2] *= size[0] * size[1]
    if points.max(initial=0) <= LARGEST_FRACTION:
        points = points * size
    if keypoints[..., :2].max(initial=0) <= LARGEST_FRACTION:
        keypoints = keypoints * (*size, 1)
    return draft._replace(objects=objects, points=points, keypoints=keypoints)


def _polygon_area(points: Array) -> float:
    x, y = points.astype(float).T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2


def _with_areas(annotation: Annotation) -> Annotation:
    """An area that the source does not give is that of the outline, or else of the box."""
    objects = annotation.objects.copy()
    missing = np.flatnonzero(np.isnan(objects["area"])).tolist()
    if not missing:
        return annotation
    polygons = np.split(annotation.points, annotation.polygon_sizes.cumsum(dtype=np.int64))
    runs = np.split(annotation.runs, objects["run_count"].cumsum(dtype=np.int64))
    bounds = [0, *objects["polygon_count"].cumsum().tolist()]
    for row in missing:
        if own := polygons[bounds[row] : bounds[row + 1]]:
            objects["area"][row] = sum(map(_polygon_area, own))
        elif len(runs[row]):
            objects["area"][row] = runs[row][1::2].sum(dtype=np.int64)
        else:
            xmin, ymin, xmax, ymax = objects["box"][row].tolist()
            objects["area"][row] = (xmax - xmin) * (ymax - ymin)
    return annotation._replace(objects=objects)


def completed(
    draft: Annotation, size: tuple[int, int], to_image: Array, *, fractions: bool
) -> Annotation:
    """Return the annotation to store. `size` is that of the image that it was drawn on."""
    if draft.size not in (UNKNOWN_SIZE, size):
        raise ImageError(
            "is {} x {} pixels, but has run lengths for {} x {}: ".format(*size, *draft.size)
            + WITHOUT_DETAILS
        )
    annotation = _with_areas(_in_pixels(draft, size) if fractions else draft)
    annotation = annotation._replace(size=size, to_image=to_image)
    if problem := annotation.problem():
        raise ImageError(f"{problem}: {WITHOUT_DETAILS}")
    return annotation
