"""The `fill` of a torchvision step, which in v2 may be a dict with a value for each type."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from .forms import Form
from .libraries import is_v2

_OTHERS = "others"


def _fills(step: Any) -> dict[str, Any]:
    """By the full name of each type. v2 works from `_fill`, and keeps `fill` only to show it."""
    fill = step._fill if is_v2(step) else step.fill
    if not isinstance(fill, dict):
        return {_OTHERS: fill}
    return {_type_name(kind): value for kind, value in fill.items()}


def _type_name(kind: Any) -> str:
    """Such as "PIL.Image" or "torchvision.Mask"."""
    return kind if isinstance(kind, str) else f"{kind.__module__.partition('.')[0]}.{kind.__name__}"


def has_fill(step: Any) -> bool:
    return hasattr(step, "fill")


def with_image_fill(step: Any, form: Form, is_typed: bool) -> Any:
    """A copy of the step whose `fill` is the one for an image in that form."""
    tensor = "torchvision.Image" if is_typed else "torch.Tensor"
    fills, resolved = _fills(step), copy.copy(step)
    resolved.fill = fills.get("PIL.Image" if form is Form.PILLOW else tensor, fills.get(_OTHERS))
    return resolved


def mask_fills(step: Any) -> dict[str, float | None]:
    """The attributes of `Transform` that say what the step fills a mask with."""
    fills = _fills(step)
    return {
        "_fill_for_masks": _one_value(fills.get("torchvision.Mask")),
        "_fill_for_any": _one_value(fills.get(_OTHERS)),
    }


def _one_value(fill: Any) -> float | None:
    """A colour gives a mask no value."""
    return None if fill is None or np.size(fill) != 1 else np.ravel(fill).item()
