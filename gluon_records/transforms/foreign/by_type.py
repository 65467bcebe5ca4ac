"""The `fill` and the `dtype` of a torchvision step, which in v2 may have a value for each type."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from .forms import Form
from .libraries import is_v2

_OTHERS, _MASK = "others", "torchvision.Mask"


def _by_name(values: Any) -> dict[str, Any]:
    """The values of a dict by names such as "PIL.Image". One value stands for all types."""
    if not isinstance(values, dict):
        return {_OTHERS: values}
    return {_type_name(kind): value for kind, value in values.items()}


def _type_name(kind: Any) -> str:
    return kind if isinstance(kind, str) else f"{kind.__module__.partition('.')[0]}.{kind.__name__}"


def _fills(step: Any) -> dict[str, Any]:
    """v2 works from `_fill`, and keeps `fill` only to show it."""
    return _by_name(step._fill if is_v2(step) else step.fill)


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
