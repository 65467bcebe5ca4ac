"""The lines of a label file. Each is a class and then a box, a polygon, or a box and keypoints."""

from __future__ import annotations

import math
import re
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ....base.messages import counted
from ....base.types import Array
from ....records.header import EXACT_INTEGERS
from ..annotations import LARGEST_FRACTION, Box
from ..details import Details
from ..outlines import Malformed, polygons_of
from .config import KeypointShape

_SMALLEST_FRACTION = 1 - LARGEST_FRACTION
_BOX = 4
_VISIBLE = 2
_SEPARATORS = re.compile(r"[\s;,]+")
_IF_KEYPOINTS = "if they are keypoints, give a data.yaml with their kpt_shape"


class Labelled(NamedTuple):
    """One object, in fractions of the upright image."""

    class_id: int
    box: Box
    details: Details


def cells_of(line: str) -> tuple[str, ...]:
    """A comma is a decimal mark where blanks or semicolons separate numbers without a point."""
    line = line.partition("#")[0].strip()
    has_decimal_commas = "." not in line and re.search(r"\d[\s;]", line)
    cells = _SEPARATORS.split(line.replace(",", ".") if has_decimal_commas else line)
    return tuple(filter(None, cells))


def _number(cell: str) -> float:
    try:
        number = float(cell)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise Malformed(f"{cell[:40]!r}, which is not a number")
    return number


def _check_fractions(values: list[float], remedy: str = "") -> None:
    for value in values:
        if not _SMALLEST_FRACTION <= value <= LARGEST_FRACTION:
            raise Malformed(
                f"the coordinate {value:g}, which is no fraction of the image's size: divide "
                f"pixels by the width and the height{remedy}"
            )


def _box(values: list[float]) -> Box:
    _check_fractions(values)
    x, y, width, height = values
    if min(width, height) < 0:
        raise Malformed("a box of negative width or height")
    xmin, ymin, xmax, ymax = box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    is_far = min(box) < _SMALLEST_FRACTION or max(box) > LARGEST_FRACTION
    is_outside = max(xmin, ymin) >= 1 or min(xmax, ymax) <= 0
    if width and height and (is_far or is_outside):
        raise Malformed("a box that lies outside the image or far beyond its edge")
    return box


def _keypoints(values: list[float], shape: KeypointShape) -> Array:
    """Without a visibility, a point that is negative or at (0, 0) is one that is not labelled."""
    points = np.array(values).reshape(shape)
    if shape.values == 2:
        is_labelled = (points >= 0).all(axis=1) & points.any(axis=1)
        points = np.column_stack([points, _VISIBLE * is_labelled])
    if wrong := [value for value in points[:, 2].tolist() if not 0 <= value <= _VISIBLE]:
        raise Malformed(f"a keypoint whose visibility is {wrong[0]:g}, and not from 0 to 2")
    points[points[:, 2] == 0] = 0
    _check_fractions(points[:, :2].ravel().tolist())
    return points.astype(np.float32)


def _shape(values: list[float], shape: KeypointShape | None) -> tuple[Box, Details]:
    count = counted(len(values), "number")
    if shape:
        if len(values) != (needed := _BOX + shape.points * shape.values):
            raise Malformed(
                f"{count} after its class, but a box and kpt_shape {list(shape)} need {needed}"
            )
        return _box(values[:_BOX]), Details(keypoints=_keypoints(values[_BOX:], shape))
    if len(values) == _BOX:
        return _box(values), Details()
    if len(values) == _BOX + 1:
        raise Malformed(
            f"{count} after its class, not the 4 of a box: if the last is a prediction's "
            "confidence or a tracker's id, remove it"
        )
    if len(values) < _BOX or len(values) % 2:
        remedy = f": {_IF_KEYPOINTS}" if len(values) > _BOX else ""
        raise Malformed(
            f"{count} after its class, not the 4 of a box or the pairs of a polygon{remedy}"
        )
    _check_fractions(values, f" or, {_IF_KEYPOINTS}")
    across, down = values[::2], values[1::2]
    box = min(across), min(down), max(across), max(down)
    return box, Details(outline=polygons_of([np.array(values)]))


def labelled(
    cells: tuple[str, ...], class_ids: Container[int] | None, shape: KeypointShape | None
) -> Labelled:
    """Return the object of a line, or raise `Malformed`. Without `class_ids` any class will do."""
    class_id, *values = map(_number, cells)
    if not class_id.is_integer() or not 0 <= class_id <= EXACT_INTEGERS:
        raise Malformed(f"the class {cells[0][:40]}, which is not a whole number from 0")
    if class_ids is not None and int(class_id) not in class_ids:
        raise Malformed(f"the class {int(class_id)}, which is not among the dataset's classes")
    return Labelled(int(class_id), *_shape(values, shape))


def _holds_its_points(box: Array, points: Array) -> bool:
    centre, size, slack = box[:2], box[2:], 0.02
    points = points[(points > 0).all(axis=1)]
    box_fits = (np.abs(centre - 0.5) + size / 2 <= 0.5 + slack).all()
    return bool(box_fits and (np.abs(points - centre) <= size / 2 + slack).all())


def possible_keypoint_shape(polygons: list[Array]) -> KeypointShape | None:
    """Return the shape with which polygons of one size would all be a box and its keypoints."""
    lines = np.reshape(polygons, (len(polygons), -1))
    boxes, rest = lines[:, :_BOX], lines[:, _BOX:]
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1)).all():  # a flag after each point
        return KeypointShape(rest.shape[1] // 3, 3)
    points = rest.reshape(len(rest), -1, 2)
    return KeypointShape(points.shape[1], 2) if all(map(_holds_its_points, boxes, points)) else None
