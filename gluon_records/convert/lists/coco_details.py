"""All that one of COCO's annotations says beside its box, and what its categories say of that."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np

from ...base.types import Array
from ...records.annotation import NO_ID
from .details import Details
from .outlines import Malformed, coordinates, numbers_in, outline_of

FIELDS = {"area", "keypoints"}
_LEFT = re.compile(r"(?<![a-z])left|left(?![a-z])|(?<![a-z])l(?![a-z])")


def _id(value: Any) -> int:
    """`NO_ID` unless it is a whole number, which tools write as 7, 7.0 or "7"."""
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        return NO_ID
    is_exact = number == value or str(number) == value
    return number if is_exact and abs(number) < 2**63 else NO_ID


def _area(value: Any) -> float:
    """NaN where it is not known, for which tools write nothing, 0 or -1."""
    try:
        area = float(value or 0)
    except (TypeError, ValueError, OverflowError):
        raise Malformed(f"the area {str(value)[:40]!r}, which is not a number") from None
    return area if 0 < area < math.inf else math.nan


def _keypoints(values: Any) -> Array | None:
    if not values:
        return None
    numbers = numbers_in(values, "keypoints")
    if len(numbers) % 3:
        raise Malformed(f"keypoints of {len(numbers):,} numbers, not of x, y and visibility each")
    points = numbers.reshape(-1, 3)
    # Tools write null or NaN as the place of a point that is not labelled.
    points[np.isnan(points) & (points[:, 2:] == 0)] = 0
    return coordinates(points, "keypoints")


def details_of(item: dict[str, Any]) -> Details | Malformed:
    """Return the details, not yet marked as a crowd's, or else what is wrong with them."""
    try:
        return Details(
            id=_id(item.get("id")),
            area=_area(item.get("area")),
            outline=outline_of(item.get("segmentation")),
            keypoints=_keypoints(item.get("keypoints")),
        )
    except Malformed as error:
        return Malformed(*error.args)  # without the traceback, which would keep `item` alive


def keypoint_names(categories: list[Any]) -> list[str] | None:
    """Return the names of the keypoints, if all the categories that have any agree on them."""
    listed = (one.get("keypoints") for one in categories if isinstance(one, dict))
    kinds = {tuple(map(str, names)) for names in listed if names and isinstance(names, list)}
    return list(kinds.pop()) if len(kinds) == 1 else None


def mirrored_pairs(names: list[str]) -> list[list[int]] | None:
    """Return the keypoints whose names differ as left_eye and right_eye do, or l_ear and r_ear."""
    lowered = [name.lower() for name in names]
    pairs = []
    for number, name in enumerate(lowered):
        mirrored = _LEFT.sub(lambda found: "r" if found[0] == "l" else "right", name)
        if mirrored != name and mirrored in lowered:
            pairs.append([number, lowered.index(mirrored)])
    return pairs or None
