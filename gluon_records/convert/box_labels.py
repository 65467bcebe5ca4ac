"""From boxes as they were annotated to fractions of the image as it is stored."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..base.types import Array
from ..images.backends.opencv import upright
from ..images.formats import ImageError
from ..records.annotation import FIELD_NAME
from .encoding import orientation_in, size_of
from .frames import UPRIGHT, Frames, box_clues
from .lists.entries import Entry

_FAR = 0.5  # of the image's width or height, beyond its edge
_ROUNDING = 1  # pixels; VOC counts them from 1


class BoxLabel(NamedTuple):
    label: Array
    clipped: int
    size: tuple[int, int]  # of the image that the boxes were drawn on
    to_image: Array  # the matrix from its pixels to fractions of the image as it is stored


def _turning(orientation: int, to_upright: bool) -> Array:
    """The 2 x 3 matrix that applies an EXIF orientation to fractions, or undoes it.

    Turning a 2 x 2 image gives it.
    """
    corners = upright(np.array([[[0, 0], [1, 0]], [[0, 1], [1, 1]]], np.uint8), orientation)
    origin = corners[0, 0].astype(float)
    axes = np.array([corners[0, 1], corners[1, 0]]) - origin
    return np.column_stack([axes, -axes @ origin] if to_upright else [axes.T, origin])


def _moved(boxes: Array, turning: Array) -> Array:
    points = boxes.reshape(-1, 2, 2) @ turning[:, :2].T + turning[:, 2]
    return np.sort(points, axis=1).reshape(-1, 4)


def _is_drawn_upright(entry: Entry, data: bytes, frames: Frames, max_pixels: int) -> bool:
    try:
        return frames.judge(box_clues(entry, data, max_pixels)) == UPRIGHT
    except ImageError:
        has_boxes = np.size(entry.label) > 2
        has_crowds = entry.fields and len(entry.fields[FIELD_NAME].objects)
        if has_boxes or has_crowds:
            raise
        return True  # nothing was drawn on it


def box_label(
    entry: Entry, data: bytes, frames: Frames, max_pixels: int, *, turns: bool
) -> BoxLabel:
    """`data` is the image's file, and `turns` says whether its EXIF rotation will be applied."""
    assert entry.boxes
    scale, orientation = entry.boxes, orientation_in(data)
    stored = size_of(data, False, max_pixels)
    shown = stored[::-1] if orientation > 4 else stored
    if scale.size and scale.size not in (shown, stored):
        raise ImageError(
            "is {} x {} pixels, but was annotated as {:g} x {:g}, so its boxes may not fit: use "
            "the image that was annotated, or correct the size".format(*shown, *scale.size)
        )
    is_upright = orientation == 1 or _is_drawn_upright(entry, data, frames, max_pixels)
    drawn = shown if is_upright else stored
    must_turn = orientation != 1 and is_upright != turns
    turning = _turning(orientation, turns) if must_turn else np.eye(2, 3)
    to_image = turning / (*drawn, 1)
    values = np.array(entry.label, float)
    objects = values[2:].reshape(-1, int(values[1]))
    if not len(objects):  # GluonCV and MXNet need one, and pass over that of class -1
        return BoxLabel(np.append(values, np.full(objects.shape[1], -1)), 0, drawn, to_image)
    size = np.tile(drawn, 2)
    boxes = objects[:, 1:5] / (1 if scale.fractions else size)
    inside = boxes.clip(0, 1)
    beyond = np.abs(boxes - inside)
    outside = (beyond > _FAR).any(axis=1) | (inside[:, :2] == inside[:, 2:]).any(axis=1)
    if outside.any():
        raise ImageError(
            "is {} x {} pixels, but has a box from ({:g}, {:g}) to ({:g}, {:g}), which lies "
            "outside it or far beyond its edge".format(*size[:2], *objects[outside.argmax(), 1:5])
        )
    objects[:, 1:5] = _moved(inside, turning) if must_turn else inside
    clipped = int((beyond * size > _ROUNDING + 1e-6).any(axis=1).sum())
    return BoxLabel(values, clipped, drawn, to_image)
