"""Drawing a sample's target on its picture, and putting it into words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...base.types import Array
from .lettering import drawable, label_text, value_text
from .levels import as_array
from .overlays import draw_boxes, draw_keypoints, draw_mask, draw_object_masks

_MOST_NUMBERS = 16


def is_numeric(value: Any) -> bool:
    """Whether it is a number or an array of them."""
    is_array = hasattr(value, "shape") or isinstance(value, (int, float))
    return is_array and as_array(value).dtype.kind in "biuf"


def described(value: Any) -> str:
    """Return the words for any part of a sample that is not drawn."""
    if not (hasattr(value, "shape") and is_numeric(value)):
        return value_text(value)
    array = as_array(value)
    if array.size > _MOST_NUMBERS:
        return f"{array.dtype} of shape {array.shape}"
    return label_text(array, [])


def described_label(label: Any, names: Sequence[Any]) -> str:
    if not is_numeric(label):
        return described(label)
    array = as_array(label)
    has_one_for_each_class = array.shape == (len(names),) and len(names) > 1
    if has_one_for_each_class and np.isin(array, (0, 1)).all():
        return ", ".join(label_text(number, names) for number in np.flatnonzero(array)) or "none"
    return described(array) if array.size > _MOST_NUMBERS else label_text(array, names)


def mark_mask(picture: Array, mask: Array) -> str:
    """Draw an HWC mask, and return its words."""
    draw_mask(picture, mask.astype(np.uint8) if mask.dtype == bool else mask)
    return (
        "mask of colours" if mask.shape[2] > 1 else f"mask {label_text(np.unique(mask)[:40], [])}"
    )


def _class_name(number: float, names: Sequence[Any]) -> str:
    """A bare number in a list of objects would read as their count."""
    has_name = number % 1 == 0 and 0 <= number < len(names)
    return str(names[int(number)]) if has_name else f"class {label_text(number, [])}"


def mark_boxes(picture: Array, rows: Array, scale: float, names: Sequence[Any]) -> str:
    """Draw rows of corners and any class, and return their words."""
    has_classes = rows.shape[1] > 4
    rows = np.nan_to_num(rows if has_classes else np.column_stack([rows, np.zeros(len(rows))]))
    words = [_class_name(number, names) if has_classes else "" for number in rows[:, 4]]
    draw_boxes(picture, rows, scale, list(map(drawable, words)))
    counts = Counter(filter(None, words)).most_common()
    listed = (word if count == 1 else f"{word} ({count})" for word, count in counts)
    return f"boxes: {', '.join(listed) or len(rows)}"


def mark_objects(
    picture: Array, target: Mapping[str, Any], scale: float, names: Sequence[Any], box_format: str
) -> str:
    """Draw a dict of objects, and return its words. Boxes that know their format overrule it."""
    box_format = getattr(getattr(target["boxes"], "format", None), "name", box_format)
    rows = _corners(as_array(target["boxes"]).reshape(-1, 4), box_format)
    classes = np.zeros(len(rows))
    if "labels" in target:
        classes = as_array(target["labels"])
        rows = np.column_stack([rows, classes])
    if "masks" in target:
        draw_object_masks(picture, as_array(target["masks"]), classes)
    words = mark_boxes(picture, rows, scale, names)
    if "keypoints" in target:
        points = as_array(target["keypoints"])
        points = points.reshape(-1, points.shape[-1])
        visibility = points[:, 2] if points.shape[1] > 2 else np.full(len(points), 2)
        draw_keypoints(picture, points[:, :2] * scale, visibility)
    return words


def _corners(boxes: Array, box_format: str) -> Array:
    if box_format == "XYXY":
        return boxes
    sides = boxes[:, 2:]
    starts = boxes[:, :2] - sides / 2 if box_format == "CXCYWH" else boxes[:, :2]
    return np.hstack([starts, starts + sides])
