"""torchvision's types of tensor, by which its v2 transforms know what to move."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Sequence
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=1)
def _tv_tensors() -> Any:
    """The module, or None. Without torchvision there is no code that needs the types."""
    is_installed = importlib.util.find_spec("torchvision")
    return importlib.import_module("torchvision.tv_tensors") if is_installed else None


@lru_cache(maxsize=1)
def _unmovable() -> Any:
    return importlib.import_module(".unmovable", __package__)


def with_tv_tensors(target: dict[str, Any], size: Sequence[int], box_format: str) -> dict[str, Any]:
    """Return a dict of objects in which the tensors of places have their types."""
    types, typed, canvas_size = _tv_tensors(), dict(target), (size[1], size[0])
    if types is None:
        return typed
    if "boxes" in typed:
        typed["boxes"] = types.BoundingBoxes(
            typed["boxes"], format=box_format, canvas_size=canvas_size
        )
    if "masks" in typed:
        typed["masks"] = types.Mask(typed["masks"])
    if "visibility" in typed:  # otherwise it is the keypoints' third value, which is no place
        if not hasattr(types, "KeyPoints"):
            raise ImportError(
                "This torchvision has no KeyPoints, so its transforms would leave the keypoints "
                "behind. Install torchvision 0.23 or newer, or use only built-in steps."
            )
        typed["keypoints"] = types.KeyPoints(typed["keypoints"], canvas_size=canvas_size)
    elif "keypoints" in typed:
        typed["keypoints"] = typed["keypoints"].as_subclass(_unmovable().JoinedKeypoints)
    if "matrix" in typed:
        typed["matrix"] = typed["matrix"].as_subclass(_unmovable().Matrix)
    return typed
