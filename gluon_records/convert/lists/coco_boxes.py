"""The box that one of COCO's annotations means, with the fields that other tools add."""

from __future__ import annotations

from typing import Any

import numpy as np

from .annotations import Box, around_turned
from .outlines import run_lengths

FIELDS = {"bbox", "bbox_mode", "iscrowd", "ignore", "attributes", "rotation"}
FIELDS |= {"segmentation", "counts", "size"}
# Detectron2's BoxMode, by number and by name.
_CORNERS, _CORNER_AND_SIZE = ("0", "0.0", "XYXY_ABS"), ("1", "1.0", "XYWH_ABS", "None")


class UnreadMode(Exception):
    """The message completes a sentence that starts with the annotation."""


def has_box(item: dict[str, Any]) -> bool:
    """Tools that draw only outlines leave the bbox out, or write [] or zeros."""
    return item.get("bbox") not in (None, [], [0, 0, 0, 0])


def is_crowd(item: dict[str, Any]) -> bool:
    """Whether it marks a region to ignore, and not one object."""
    return any(float(item.get(field) or 0) for field in ("iscrowd", "ignore"))


def _around_runs(counts: str | list[int], height: int) -> Box:
    """The runs go down each column in turn, and every second one is the object's."""
    lengths = run_lengths(counts)
    if height < 1:
        raise ValueError(counts)
    ends, filled = lengths.cumsum()[1::2], lengths[1::2]
    if not filled.any():
        return 0, 0, 0, 0
    left, top = np.divmod((ends - filled)[filled > 0], height)
    right, bottom = np.divmod(ends[filled > 0] - 1, height)
    spans_columns = (left < right).any()
    ymin, ymax = (0, height) if spans_columns else (top.min(), bottom.max() + 1)
    return float(left.min()), float(ymin), float(right.max() + 1), float(ymax)


def _around_outline(outline: Any) -> Box:
    if isinstance(outline, dict):
        return _around_runs(outline["counts"], int(outline["size"][0]))
    points = np.concatenate([np.ravel(part) for part in outline]).astype(float).reshape(-1, 2)
    (xmin, ymin), (xmax, ymax) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return xmin, ymin, xmax, ymax


def _degrees(item: dict[str, Any]) -> float:
    """CVAT's rotation of a rectangle. A word there is an attribute of the user's own."""
    try:
        return float(item["attributes"]["rotation"])
    except (LookupError, TypeError, ValueError):
        return 0


def box_of(item: dict[str, Any]) -> Box:
    """The corners of the upright box around the object."""
    outline = item.get("segmentation")
    if outline and not has_box(item):
        return _around_outline(outline)
    mode = str(item.get("bbox_mode")).removeprefix("BoxMode.")
    if mode not in _CORNERS + _CORNER_AND_SIZE:
        raise UnreadMode(
            f"has the bbox_mode {item['bbox_mode']!r}, which is not read. Export the boxes in "
            "pixels, with mode 0 (XYXY_ABS) or 1 (XYWH_ABS)."
        )
    x, y, third, fourth = map(float, item["bbox"] if isinstance(item["bbox"], list) else ())
    box = (x, y, third, fourth) if mode in _CORNERS else (x, y, x + third, y + fourth)
    # The bbox of an outline surrounds it already.
    return box if outline else around_turned(box, _degrees(item))
