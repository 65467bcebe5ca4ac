"""Translating GluonCV's default transforms for detection, without importing it."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np

from ..tensor import Normalize, ToTensor
from .gluoncv_steps import Flip, ResizeWithin, SSDAugmentation, Stretch
from .gluoncv_targets import RPNTargets, SSDTargets, WithScale, YOLOTargets

_PRESETS = "gluoncv.data.transforms.presets."


class Recipe(NamedTuple):
    """Steps for the image and its boxes, and at most one function of the sample after them."""

    steps: tuple[Any, ...]
    targets: tuple[Callable[..., Any], ...] = ()


def _normalisation(mean: Any, std: Any) -> tuple[Any, ...]:
    if not {np.shape(mean), np.shape(std)} <= {(), (1,), (3,)}:
        raise ValueError("mean and std must fit three channels")
    return ToTensor(), Normalize(mean, std)


def _augmentation(transform: Any) -> tuple[Any, ...]:
    size = transform._width, transform._height
    return SSDAugmentation(size, transform._mean), *_normalisation(0, transform._std)


def _ssd_training(transform: Any) -> Recipe:
    targets = () if transform._anchors is None else (SSDTargets(transform),)
    return Recipe(_augmentation(transform), targets)


def _yolo_training(transform: Any) -> Recipe:
    targets = () if transform._net_none else (YOLOTargets(transform),)
    return Recipe(_augmentation(transform), targets)


def _validation(transform: Any) -> Recipe:
    stretch = Stretch((transform._width, transform._height))
    return Recipe((stretch, *_normalisation(transform._mean, transform._std)))


def _rcnn_training(transform: Any) -> Recipe:
    shorts = transform._short[:2] if transform._random_resize else [transform._short] * 2
    geometry = ResizeWithin(shorts, transform._max_size), Flip(transform._flip_p)
    targets = () if transform._anchors is None else (RPNTargets(transform),)
    return Recipe((*geometry, *_normalisation(transform._mean, transform._std)), targets)


def _rcnn_validation(transform: Any) -> Recipe:
    resize = ResizeWithin([transform._short] * 2, transform._max_size)
    return Recipe((resize, *_normalisation(transform._mean, transform._std)), (WithScale(),))


_TRANSLATORS: dict[str, Callable[[Any], Recipe]] = {
    "SSDDefaultTrainTransform": _ssd_training,
    "SSDDefaultValTransform": _validation,
    "YOLO3DefaultTrainTransform": _yolo_training,
    "YOLO3DefaultValTransform": _validation,
    "FasterRCNNDefaultTrainTransform": _rcnn_training,
    "FasterRCNNDefaultValTransform": _rcnn_validation,
}


def translated(function: Any) -> Recipe | None:
    """Return what stands for one of those transforms, or None if it has to be called itself."""
    kind = type(function)
    if kind.__name__ not in _TRANSLATORS or not kind.__module__.startswith(_PRESETS):
        return None
    if kind.__call__.__module__ != kind.__module__:  # the user has patched it
        return None
    try:
        return _TRANSLATORS[kind.__name__](function)
    except (ValueError, TypeError, AttributeError):  # an argument, or a version, that we lack
        return None
