"""The `fill` and the `dtype` of a torchvision step, which in v2 may have a value for each type."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from .forms import Form
from .libraries import class_name, is_v2

_OTHERS, _MASK = "others", "torchvision.Mask"
_BOXES, _KEYPOINTS = "torchvision.BoundingBoxes", "torchvision.KeyPoints"


def _by_name(values: Any) -> dict[str, Any]:
    """The values of a dict by names such as "PIL.Image". One value stands for all types."""
    if not isinstance(values, dict):
        return {_OTHERS: values}
    return {_type_name(kind): value for kind, value in values.items()}


def _type_name(kind: Any) -> str:
    return kind if isinstance(kind, str) else f"{kind.__module__.partition('.')[0]}.{kind.__name__}"


def _fills(step: Any) -> dict[str, Any]:
    """v2 works from `_fill`, and keeps `fill` only to show it."""
    return _by_name(getattr(step, "_fill", step.fill))


def _has_dtypes(step: Any) -> bool:
    return is_v2(step) and isinstance(getattr(step, "dtype", None), dict)


def for_image(step: Any, form: Form, is_typed: bool) -> Any:
    """The step, with just the values that it has for an image in that form."""
    tensor = "torchvision.Image" if is_typed else "torch.Tensor"
    kind, resolved = "PIL.Image" if form is Form.PILLOW else tensor, copy.copy(step)
    if hasattr(step, "fill"):
        fills = _fills(step)
        resolved.fill = fills.get(kind, fills.get(_OTHERS))
    if _has_dtypes(step):
        dtypes = _by_name(step.dtype)
        if kind not in dtypes and _OTHERS not in dtypes:
            raise ValueError("torchvision will say what is missing")
        resolved.dtype = dtypes.get(kind, dtypes.get(_OTHERS))
    return resolved


def type_for_masks(step: Any) -> str | None:
    """The type that the step gives a mask, if any."""
    dtypes = _by_name(step.dtype) if _has_dtypes(step) else {}
    dtype = dtypes.get(_MASK, dtypes.get(_OTHERS))
    return None if dtype is None else str(dtype).removeprefix("torch.")


def keeps_type_of_places(step: Any, has_keypoints: bool) -> bool:
    """Whether the step leaves boxes, and any keypoints, as float32."""
    if not _has_dtypes(step):
        return True
    dtypes, kinds = _by_name(step.dtype), [_BOXES, _KEYPOINTS] if has_keypoints else [_BOXES]
    given = (dtypes.get(kind, dtypes.get(_OTHERS, "missing")) for kind in kinds)
    return all(str(dtype) in ("None", "torch.float32") for dtype in given)


def changes_target(step: Any, target: str) -> bool:
    """Whether a step that moves no pixel may yet convert a target, which is named by its field."""
    if target == "mask":
        return type_for_masks(step) is not None
    if target == "objects":
        return _has_dtypes(step) or class_name(step) == "ToPureTensor"
    return target == "boxes" and not keeps_type_of_places(step, has_keypoints=False)


def asks_to_fill_masks(step: Any) -> bool:
    """Whether its `fill` is a dict that gives masks a value other than 0."""
    if not isinstance(getattr(step, "fill", None), dict):
        return False
    fills = _fills(step)
    return bool(_one_value(fills.get(_MASK, fills.get(_OTHERS))))


def for_masks(step: Any) -> dict[str, Any]:
    """The attributes of `Transform` that say what the step does to a mask."""
    fills = _fills(step) if hasattr(step, "fill") else {}
    dtype = type_for_masks(step)
    return {
        "_fill_for_masks": _one_value(fills.get(_MASK)),
        "_fill_for_any": _one_value(fills.get(_OTHERS)),
        "_type_for_masks": dtype and np.dtype(dtype),
    }


def _one_value(fill: Any) -> float | None:
    """A colour gives a mask no value."""
    return None if fill is None or np.size(fill) != 1 else np.ravel(fill).item()
