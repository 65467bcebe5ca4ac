"""Updating the keys of a dict of objects that a v2 step does not know about."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from ..alignment import movers
from ..course import SLACK
from .libraries import class_name

_OF_EACH_OBJECT = ("masks", "labels", "area", "iscrowd", "keypoints", "visibility")


def keep_in_step(step: Any, before: Any, after: Any) -> None:
    """Change `after`, which `step` has made of the target `before`, as a built-in step would."""
    if not all(isinstance(one, dict) and "boxes" in one for one in (before, after)):
        return
    if class_name(step) == "SanitizeBoundingBoxes":
        _drop_whole_objects(step, before, after)
    _scale_areas(step, before, after)
    _unlabel_keypoints_outside(after)


def _drop_whole_objects(step: Any, before: dict[str, Any], after: dict[str, Any]) -> None:
    """Shorten the entries of `after` that the step's `labels_getter` has not named."""
    if len(after["boxes"]) == len(before["boxes"]):
        return
    functional = importlib.import_module("torchvision.transforms.v2.functional")
    limits = {name: vars(step)[name] for name in ("min_size", "min_area") if name in vars(step)}
    _, kept = functional.sanitize_bounding_boxes(before["boxes"], **limits)
    types = sys.modules["torchvision.tv_tensors"]
    for key in _OF_EACH_OBJECT:
        if key in after and len(after[key]) == len(kept):
            values, is_typed = after[key][kept], isinstance(after[key], types.TVTensor)
            after[key] = types.wrap(values, like=after[key]) if is_typed else values


def _scale_areas(step: Any, before: dict[str, Any], after: dict[str, Any]) -> None:
    """Scale each area as its box has been scaled, unless the step has seen to the areas."""
    if "area" not in before or after.get("area") is not before["area"]:
        return
    are_typed = all(hasattr(one["boxes"], "format") for one in (before, after))
    if not are_typed or len(after["boxes"]) != len(before["boxes"]):
        return
    only_turns = {class_name(mover) for mover in movers([step])} == {"RandomRotation"}
    if only_turns:  # the upright box grows, and the object does not
        return
    old, new = _box_areas(before["boxes"]), _box_areas(after["boxes"])
    after["area"] = before["area"] * (new / old).where(old > 0, 1)


def _box_areas(boxes: Any) -> Any:
    functional = importlib.import_module("torchvision.transforms.v2.functional")
    with_sides = functional.convert_bounding_box_format(boxes, new_format="XYWH")
    return with_sides[:, 2] * with_sides[:, 3]


def _unlabel_keypoints_outside(target: dict[str, Any]) -> None:
    """Padding after a crop would otherwise bring such a keypoint back, where nothing is."""
    points: Any = target.get("keypoints")
    if "visibility" not in target or not hasattr(points, "canvas_size"):
        return
    if len(target["visibility"]) != len(points):  # which is refused after the last step
        return
    size = sys.modules["torch"].tensor(points.canvas_size[::-1])
    is_inside = ((points >= -SLACK) & (points <= size + SLACK)).all(dim=-1)
    target["visibility"] = target["visibility"] * is_inside
