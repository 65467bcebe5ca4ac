"""Getting levels from 0 to 255 back from what the steps have made of an image."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...base.frameworks import framework_of
from ...base.types import Array
from ...images.output import Rescaling
from ...transforms.foreign.forms import is_pillow
from ...transforms.foreign.libraries import class_name, sequence_parts, steps_inside
from ...transforms.foreign.sample_steps import SampleSteps
from ...transforms.pixelwise import is_declared_pixelwise
from ...transforms.program import Transform, is_builtin, leaves, traits, unwrapped
from .overlays import visible

_NORMALIZING = ("Normalize", "ImageClassification", "SemanticSegmentation")  # with .mean and .std
_USUAL_RANGES = (0, 1), (-1, 1), (0, 255)
_SLACK = 0.05  # of a range, by which a filter may overshoot it


class Conversions(NamedTuple):
    """What some steps do to an image's values.

    Attributes:
        normalizations: Those of the steps that are a `Normalize`, in their order.
        is_known: Whether all are built in, so that nothing else but `is_divided` can have happened.
        is_divided: Whether a built-in step divides the levels by 255.
    """

    normalizations: tuple[Rescaling, ...] = ()
    is_known: bool = True
    is_divided: bool = False

    def after(self, steps: Sequence[Any], view: int) -> Conversions:
        """Return them with those steps too, as they are for one view of a `MultiView`."""
        normalizations, is_known, is_divided = self
        for step in _in_order(steps, view):
            if normalization := _normalization(step):
                normalizations += (normalization,)
            inside = list(leaves([step]))
            may_convert = inside != [step] and any(traits(one)._converts_values for one in inside)
            is_known = is_known and is_builtin(step) and not may_convert
            is_divided = is_divided or traits(step)._scales_levels
        return Conversions(normalizations, is_known, is_divided)


def _in_order(steps: Sequence[Any], view: int) -> Iterator[Any]:
    """Yield the steps, with each sequence among them taken apart."""
    for step in map(unwrapped, steps):
        parts = _parts(step, view)
        yield from [step] if parts is None else _in_order(parts, view)


def _parts(step: Any, view: int) -> Sequence[Any] | None:
    """Return the steps that it always runs one after another, or None if it is no such step."""
    if traits(step)._makes_views:
        branches = step._nested()
        return list(branches[view % len(branches)])
    if isinstance(step, Transform):
        return None if step._is_random else step._nested()
    if isinstance(step, SampleSteps):
        return step._steps
    if is_declared_pixelwise(step):
        return [step._fn]
    if _gluon_name(step) in ("Compose", "HybridCompose", "Sequential", "HybridSequential"):
        return steps_inside(step)
    return sequence_parts(step)


def _gluon_name(step: Any) -> str:
    return type(step).__name__ if type(step).__module__.startswith("mxnet.") else ""


def _normalization(step: Any) -> Rescaling | None:
    if traits(step)._converts_values and not step._sets_layout:
        return step._rescaling()
    if class_name(step) in _NORMALIZING:
        return Rescaling(_numbers(step.mean), _numbers(step.std))
    if _gluon_name(step) == "Normalize":
        return Rescaling(_numbers(step._mean), _numbers(step._std))
    return None


def _numbers(values: Any) -> tuple[float, ...]:
    return tuple(np.ravel(as_array(values)).astype(float).tolist())


def as_array(value: Any) -> Array:
    """Return any framework's array, or a Pillow image, as NumPy's."""
    if str(getattr(value, "dtype", "")) == "torch.bfloat16":
        value = value.float()
    return np.asarray(framework_of(value).unwrap(value))


def images_in(value: Any) -> list[Array]:
    """Return each image that a value holds as HWC: itself, its views, or those of a stack."""
    if isinstance(value, (list, tuple)):
        return [image for item in value for image in images_in(item)]
    if is_pillow(value):
        has_plain_levels = value.mode in ("RGB", "L", "F") or value.mode.startswith("I")
        return [np.atleast_3d(np.asarray(value if has_plain_levels else value.convert("RGB")))]
    if not 2 <= len(getattr(value, "shape", ())) <= 4:
        return []
    array = as_array(value)
    if array.dtype.kind not in "biuf" or not array.size:
        return []
    if array.ndim == 4:
        return images_in(list(array))
    is_planar = array.ndim == 3 and _is_planar(array.shape)
    return [array.transpose(1, 2, 0) if is_planar else np.atleast_3d(array)]


def _is_planar(shape: tuple[int, ...]) -> bool:
    first, last = shape[0], shape[-1]
    if (first == 3) != (last == 3) and min(first, last) > 1:
        return first == 3
    return first < last


def restored(image: Array, conversions: Conversions) -> Array:
    """Return an HWC image as 8-bit RGB, as it was before its values were converted."""
    if image.dtype == np.uint8:
        return visible(image)
    values = image.astype(np.float64)
    for mean, deviation in reversed(conversions.normalizations):
        if {len(mean), len(deviation)} <= {1, values.shape[2]}:
            values = values * deviation + mean
    known = 0, 1 if conversions.is_divided else 255
    bounds = known if conversions.is_known else _usual_range(values)
    if bounds is None:
        return visible(values)
    low, high = bounds
    levels = np.nan_to_num((values - low) / (high - low)).clip(0, 1) * 255
    return visible(levels.round().astype(np.uint8))


def _usual_range(values: Array) -> tuple[int, int] | None:
    """Return the one that holds nearly all the values, if any does."""
    finite = values[np.isfinite(values)]
    least, most = np.percentile(finite, [1, 99]) if finite.size else (0, 1)
    for low, high in _USUAL_RANGES:
        slack = min(_SLACK * (high - low), _SLACK * abs(most))
        if low - slack <= least and most <= high + slack:
            return low, high
    return None
