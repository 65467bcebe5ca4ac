"""Refusing steps that would move an image and leave its mask, boxes or partner behind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Callable

import numpy as np

from .foreign import libraries
from .foreign.forms import is_pillow
from .pixelwise import is_declared_pixelwise
from .program import Transform, Wrapper, inherits_call, leaves, step_name, traits, unwrapped

MOVE_BOTH = (
    "Use a built-in step, or move both in your own function: "
    "dataset.transform(lambda image, target: ...)."
)


def movers(steps: Sequence[Any]) -> list[Any]:
    """The steps that move pixels, as far as can be told: ours, Gluon's and torchvision's."""
    found = []
    for step in map(unwrapped, leaves(steps)):
        if libraries.is_geometric(step) or traits(step)._moves_pixels:
            found.append(step)
        else:
            found += movers(_steps_inside(step))
    return found


def _steps_inside(step: Any) -> Sequence[Any]:
    if isinstance(step, Transform):
        return step._nested() or ()
    return [step._fn] if is_declared_pixelwise(step) else libraries.steps_inside(step)


def misaligning(steps: Sequence[Any], allows_rescaling: bool) -> list[Any]:
    """The steps after which a target that has stayed as it was no longer fits the image."""
    return [step for step in movers(steps) if not (allows_rescaling and _only_rescales(step))]


def _only_rescales(step: Any) -> bool:
    return traits(step)._only_rescales or libraries.only_rescales(step)


def undeclared(steps: Sequence[Any]) -> list[Any]:
    """The user's steps of which nothing says that they leave the pixels in their places."""
    found = []
    for step in map(unwrapped, steps):
        if inherits_call(step) or libraries.is_container(step):
            found += undeclared(_steps_inside(step))
        elif not (is_declared_pixelwise(step) or libraries.is_pixelwise(step)):
            found.append(step)
    return found


def left_behind(step: Any, field_name: str) -> ValueError:
    """Return the error for a step that is for the image alone."""
    return ValueError(
        f"{step_name(step)} would move the image and leave its {field_name} behind. "
        "Give the steps to dataset.transform(...), which moves both, and not to transform_first "
        "or the attribute `transform`, which are for the image alone."
    )


def image_size(image: Any) -> tuple[int, ...]:
    """(width, height) of an image from the user's code, whose channels are its shorter end."""
    if is_pillow(image):
        return tuple(image.size)
    shape = tuple(image.shape if hasattr(image, "shape") else np.shape(image))
    return (shape[1:] if len(shape) == 3 and shape[0] < shape[2] else shape[:2])[::-1]


def is_target_of(image: Any, label: Any) -> bool:
    """Whether a label has the form of a mask, objects or points, for an image or a batch."""
    is_batch = len(getattr(image, "shape", ())) == 4
    is_objects = isinstance(label, Mapping) and "boxes" in label
    return is_objects or is_pillow(label) or len(getattr(label, "shape", ())) > 1 + is_batch


class KeepsSize(Wrapper):
    """The user's step beside a field that it does not see, so it must keep the image's size.

    With `may_rescale`, it has to keep only the aspect ratio.
    """

    def __init__(
        self, step: Callable[[Any], Any], *, may_rescale: bool = False, remedy: str = MOVE_BOTH
    ) -> None:
        self.original, self._may_rescale, self._remedy = step, may_rescale, remedy
        self.__name__ = step_name(step)

    @property
    def takes_arrays(self) -> bool:
        return isinstance(self.original, Wrapper) and self.original.takes_arrays

    def __call__(self, image: Any) -> Any:
        before, result = image_size(image), self.original(image)
        for view in result if isinstance(result, (list, tuple)) else [result]:
            after = image_size(view)
            if after != before and not (self._may_rescale and self._is_resize(before, after)):
                raise ValueError(
                    f"{self.__name__} changed the image's size from {before} to {after}, which its "
                    f"target cannot follow. {self._remedy}"
                )
        return result

    def _is_resize(self, before: tuple[int, ...], after: tuple[int, ...]) -> bool:
        return _only_rescales(unwrapped(self)) or _is_rescaled(before, after)


def _is_rescaled(before: tuple[int, ...], after: tuple[int, ...]) -> bool:
    """Whether one factor gives both edges, to within a pixel of rounding."""
    if len(after) != 2:
        return False
    return abs(after[0] * before[1] - after[1] * before[0]) < sum(before)
