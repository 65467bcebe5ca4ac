"""Handing our arrays to the user's code as a torchvision dataset would."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from typing import Any, Union

import numpy as np

from ...base.frameworks import Framework, framework_of, map_leaves
from ...base.types import Array, Views
from .forms import Form, is_pillow

# What torchvision would hold in the place of an image, or of each of its views. It is None after
# a step of our own, whose result is handed over as it is.
Handover = Union[Form, None, tuple["Handover", ...]]


def handover_after(steps: Sequence[Any], before: Handover) -> Handover:
    """The last of some built-in steps decides."""
    if not steps:
        return before
    last = steps[-1]
    if last._makes_views:
        shared = handover_after(steps[:-1], before)
        return tuple(handover_after(branch, shared) for branch in last._branches)
    return last._leaves_form


def handed_over(image: Any, handover: Handover, framework: Framework) -> Any:
    """An array that built-in steps have made, or its views, as the user's code gets it."""
    if not framework.follows_torchvision:
        handover = None
    if isinstance(image, Views) and isinstance(handover, tuple):
        return Views(handed_over(view, its, framework) for view, its in zip(image, handover))
    if isinstance(image, np.ndarray) and handover is Form.PILLOW:
        return _pillow_image(image)
    if isinstance(image, np.ndarray) and handover is Form.DECODED:
        return framework.wrap(np.atleast_3d(image).transpose(2, 0, 1))
    if isinstance(image, np.ndarray) and handover is Form.TYPED:
        return as_tv_tensor("Image", framework.wrap(image))
    return map_leaves(lambda one: _wrapped(one, framework), image)


def _wrapped(image: Any, framework: Framework) -> Any:
    return framework.wrap(image) if isinstance(image, np.ndarray) else image


def _pillow_image(pixels: Array) -> Any:
    try:
        pillow = importlib.import_module("PIL.Image")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "gluon_records.torch hands your code Pillow images, as torchvision does. Install "
            'Pillow, or put ToTensor("HWC", "uint8") first to get tensors.',
            name=error.name,
        ) from error
    if pixels.shape[2:] == (1,):
        return pillow.fromarray(pixels[..., 0]).copy()  # or it would be a read-only view
    return pillow.fromarray(pixels)


def as_tv_tensor(kind: str, tensor: Any) -> Any:
    """A `tv_tensors.Mask` or `Image`, since v2 leaves a bare tensor beside an image unmoved.

    Without torchvision there is no such code, and the tensor stays as it is.
    """
    has_type = "torchvision" in sys.modules and framework_of(tensor).follows_torchvision
    if not has_type:
        return tensor
    return getattr(importlib.import_module("torchvision.tv_tensors"), kind)(tensor)


def framework_for(image: Any) -> Framework:
    """Whose array a step makes of this image. A Pillow image gives a tensor, beside PyTorch."""
    adapter = sys.modules.get("gluon_records.torch.framework")
    return adapter._FRAMEWORK if adapter and is_pillow(image) else framework_of(image)
