"""torchvision's v1 and v2 transforms, by the name of their class."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ...native.structs import Filter, Op
from .. import (
    affine,
    augment,
    blur,
    canvas,
    colour,
    erasing,
    geometry,
    photometric,
    rescaling,
    tensor,
)
from ..arguments import PILLOWS_CODES, number, size_pair
from ..steps import Step
from . import steps
from .forms import Form, require

Translator = Callable[[Any, Form], tuple[Step, Form]]

_ON_PILLOW = {
    "nearest": Filter.PILLOW_NEAREST,
    "nearest-exact": Filter.PILLOW_NEAREST,
    "bilinear": Filter.PILLOW_BILINEAR,
    "bicubic": Filter.PILLOW_BICUBIC,
}
_ON_TENSORS = {**_ON_PILLOW, "nearest": Filter.NEAREST, "nearest-exact": Filter.CENTRED_NEAREST}
_ALIASING = {**_ON_TENSORS, "bilinear": Filter.BILINEAR, "bicubic": Filter.CUBIC}


def filter_name(interpolation: Any) -> str:
    """Here a number is Pillow's code."""
    given = getattr(interpolation, "value", interpolation)
    name = PILLOWS_CODES.get(given, given)
    require(name in _ON_PILLOW)
    return name


def resize_filter(interpolation: Any, form: Form, antialias: Any = True) -> int:
    filters = _ON_PILLOW if form is Form.PILLOW else _ON_TENSORS if antialias else _ALIASING
    return int(filters[filter_name(interpolation)])


def _fill(step: Any) -> tuple[int, ...]:
    return tuple(int(number("fill", level, 0, 255)) for level in np.ravel(step.fill or 0))


def _size(size: Any) -> tuple[int, int]:
    """From (height, width)."""
    return size_pair(list(size)[::-1])


def _resize(step: Any, form: Form) -> Step:
    edges = [] if step.size is None else np.ravel(step.size).tolist()
    size, short = (_size(edges), None) if len(edges) == 2 else (None, next(iter(edges), None))
    require(step.max_size is None or (not size and step.max_size > (short or 0)))
    require(short is None or short > 0)
    how = resize_filter(step.interpolation, form, step.antialias)
    return steps.Resize(size, short, step.max_size, how)


def resized_crop(step: Any, filters: list[int]) -> Step:
    crop = steps.ResizedCrop(_size(step.size), step.scale, step.ratio)
    return crop._with(_filters=tuple(filters))


def _padded(step: Any, form: Form, size: tuple[int, int] | None) -> Step:
    sides = np.ravel(step.padding or 0).tolist()
    if size and len(sides) == 4 and ".v2." in type(step).__module__:
        sides = [sides[0], sides[2], sides[1], sides[3]]  # it keeps left, right, top, bottom
    grows, fill = getattr(step, "pad_if_needed", False), _fill(step)
    require(min(sides) >= 0 and (step.padding_mode == "constant" or not (grows or any(sides))))
    require(form is not Form.FLOATS or set(np.ravel(step.fill or 0)) == {fill[0]})
    if len(set(fill)) == 1:
        return steps.PadAndCrop((sides * 4)[:4], fill[0], size, grows)
    require(len(fill) == 3)
    return steps.PadAndCrop((sides * 4)[:4], 0, size, grows)._with(_colour=fill)


def _zoom_out(step: Any, form: Form) -> Step:
    return canvas.RandomZoomOut(step.fill, step.side_range, step.p)


def _rescaling(make: Callable[[Any], Step]) -> Translator:
    def with_filter(step: Any, form: Form) -> Step:
        how = resize_filter(step.interpolation, form, step.antialias)
        return make(step)._with(_filters=(how,))

    return _on_levels(with_filter)


def _jitter(step: Any, form: Form) -> Step:
    ranges = {
        Op.BRIGHTNESS: step.brightness,
        Op.PILLOW_CONTRAST: step.contrast,
        Op.PILLOW_SATURATION: step.saturation,
        Op.PILLOW_HUE if form is Form.PILLOW else Op.HUE: step.hue,
    }
    ranges = {kind: bounds for kind, bounds in ranges.items() if bounds is not None}
    require(all(max(bounds) <= 1000 for bounds in ranges.values()))
    return steps.ColorJitter(ranges)


def _distortion(step: Any, form: Form) -> Step:
    ranges = step.brightness, step.contrast, step.saturation, step.hue
    hue_kind = Op.PILLOW_HUE if form is Form.PILLOW else Op.HUE
    return photometric.RandomPhotometricDistort(*ranges, step.p)._with(_hue_kind=hue_kind)


def _affine(step: Any, degrees: Any, *others: Any) -> Step:
    translate, scale, shear = others or (None,) * 3
    how, fill = filter_name(step.interpolation), _fill(step)
    return affine.RandomAffine(degrees, translate, scale, shear, how, fill, step.center)


def _rotation(step: Any, form: Form) -> Step:
    require(not step.expand)
    return _affine(step, (-step.degrees[1], -step.degrees[0]))


def _rand_augment(step: Any, form: Form) -> Step:
    require(0 <= step.magnitude < step.num_magnitude_bins > 1)
    magnitude, how = 30 * step.magnitude / (step.num_magnitude_bins - 1), step.interpolation
    return augment.RandAugment(
        step.num_ops, magnitude, interpolation=filter_name(how), fill=_fill(step)
    )


def _trivial_augment(step: Any, form: Form) -> Step:
    how = filter_name(step.interpolation)
    return augment.TrivialAugmentWide(step.num_magnitude_bins, how, _fill(step))


def _grey(step: Any, form: Form) -> Step:
    require(step.num_output_channels == 3)
    return colour.RandomGrayscale(1)


def _on_levels(make: Callable[[Any, Form], Step]) -> Translator:
    def translate(step: Any, form: Form) -> tuple[Step, Form]:
        require(form is not Form.FLOATS)
        return make(step, form), form

    return translate


def _sometimes(kind: Op, value: Callable[[Any], float] = lambda step: 0) -> Translator:
    return _on_levels(lambda step, form: colour.Sometimes(kind, value(step), step.p))


def to_tensor(step: Any, form: Form) -> tuple[Step, Form]:
    require(form is Form.PILLOW)
    return tensor.ToTensor(), Form.FLOATS


def to_levels(step: Any, form: Form) -> tuple[Step, Form]:
    return steps.SetLayout(True), Form.LEVELS if form is Form.PILLOW else form


def _to_pillow(step: Any, form: Form) -> tuple[Step, Form]:
    require(form is not Form.FLOATS and step.mode is None)
    return steps.SetLayout(False), Form.PILLOW


def _to_dtype(step: Any, form: Form) -> tuple[Step, Form]:
    dtype = str(step.dtype).removeprefix("torch.")
    if step.dtype is None or (dtype == "uint8" and form is not Form.FLOATS):
        return Step(), form
    require(dtype in ("float32", "float16") and form is not Form.PILLOW)
    scales = form is Form.LEVELS and getattr(step, "scale", True)
    return tensor.ToTensor(dtype=dtype) if scales else tensor.Cast(dtype), Form.FLOATS


def _normalize(step: Any, form: Form) -> tuple[Step, Form]:
    require(form is Form.FLOATS)
    mean, std = ([float(value) for value in np.ravel(one)] for one in (step.mean, step.std))
    return tensor.Normalize(mean, std), form


def _erasing(step: Any, form: Form) -> tuple[Step, Form]:
    value = "random" if step.value is None else step.value
    require(form is Form.FLOATS or (form is Form.LEVELS and not isinstance(value, str)))
    return erasing.RandomErasing(step.p, step.scale, step.ratio, value), form


TRANSLATORS: dict[str, Translator] = {
    "Resize": _on_levels(_resize),
    "RandomResizedCrop": _on_levels(
        lambda step, form: resized_crop(
            step, [resize_filter(step.interpolation, form, step.antialias)]
        )
    ),
    "RandomResize": _rescaling(lambda step: rescaling.RandomResize(step.min_size, step.max_size)),
    "RandomShortestSize": _rescaling(
        lambda step: rescaling.RandomShortestSize(step.min_size, step.max_size)
    ),
    # Whatever its documentation says, torchvision takes this size as (width, height).
    "ScaleJitter": _rescaling(lambda s: rescaling.ScaleJitter(s.target_size, s.scale_range)),
    "RandomZoomOut": _on_levels(_zoom_out),
    "CenterCrop": lambda step, form: (steps.CenterCrop(_size(step.size)), form),
    "RandomCrop": lambda step, form: (_padded(step, form, _size(step.size)), form),
    "Pad": lambda step, form: (_padded(step, form, None), form),
    "RandomHorizontalFlip": lambda s, form: (geometry.RandomFlipLeftRight()._with(_p=s.p), form),
    "RandomVerticalFlip": lambda s, form: (geometry.RandomFlipTopBottom()._with(_p=s.p), form),
    "RandomRotation": _on_levels(_rotation),
    "RandomAffine": _on_levels(lambda s, _: _affine(s, s.degrees, s.translate, s.scale, s.shear)),
    "RandAugment": _on_levels(_rand_augment),
    "TrivialAugmentWide": _on_levels(_trivial_augment),
    "ColorJitter": _on_levels(_jitter),
    "RandomPhotometricDistort": _on_levels(_distortion),
    "RandomChannelPermutation": lambda step, form: (photometric.RandomChannelPermutation(), form),
    "Grayscale": _on_levels(_grey),
    "RandomGrayscale": _on_levels(lambda step, _: colour.RandomGrayscale(step.p)),
    "RandomSolarize": _on_levels(lambda step, _: colour.RandomSolarize(step.threshold, step.p)),
    "GaussianBlur": _on_levels(lambda step, _: blur.GaussianBlur(step.kernel_size, step.sigma)),
    "RandomInvert": _sometimes(Op.SOLARIZE),
    "RandomAutocontrast": _sometimes(Op.AUTOCONTRAST),
    "RandomEqualize": _sometimes(Op.EQUALIZE),
    "RandomPosterize": _sometimes(
        Op.POSTERIZE, lambda s: 256 - (256 >> int(number("", s.bits, 0, 8)))
    ),
    "RandomAdjustSharpness": _sometimes(
        Op.SHARPNESS, lambda s: number("", s.sharpness_factor, 0, 1e3)
    ),
    "RandomErasing": _erasing,
    "ToTensor": to_tensor,
    "PILToTensor": to_levels,
    "ToImage": to_levels,
    "ToPILImage": _to_pillow,
    "ToDtype": _to_dtype,
    "ConvertImageDtype": _to_dtype,
    "Normalize": _normalize,
    "ToPureTensor": lambda step, form: (Step()._with(_leaves_plain_targets=True), form),
    "Identity": lambda step, form: (Step(), form),
}
