"""Refusing steps that would move an image and leave its mask, boxes or partner behind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from .foreign import libraries
from .foreign.forms import is_pillow
from .pixelwise import is_declared_pixelwise
from .program import Transform, has, inherits_call, leaves, step_name

MOVE_BOTH = (
    "Use a built-in step, or move both in your own function: "
    "dataset.transform(lambda image, target: ...)."
)
STORED_BOXES = "stored boxes"  # detection labels that nobody has said how to read
SAY_WHICH_LABELS = (
    "The file holds detection labels. Open it with label='boxes' and give the steps to "
    "dataset.transform(...), which moves both. If the labels are not boxes, or are to stay as they "
    "are, open it with label='stored'."
)
_TARGET_NAMES = {"mask": "mask", "boxes": "boxes", "image": "second image"}


def _unwrapped(step: Any) -> Any:
    """The user's step, without what the library has put around it."""
    step = step._step if isinstance(step, KeepsSize) else step
    return getattr(step, "original", step)


def movers(steps: Sequence[Any]) -> list[Any]:
    """The steps that move pixels, as far as can be told: ours, Gluon's and torchvision's."""
    found = []
    for step in map(_unwrapped, leaves(steps)):
        if libraries.is_geometric(step) or has(step, "_moves_pixels"):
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
    return has(step, "_only_rescales") or libraries.only_rescales(step)


def undeclared(steps: Sequence[Any]) -> list[Any]:
    """The user's steps of which nothing says that they leave the pixels in their places."""
    found = []
    for step in map(_unwrapped, steps):
        if inherits_call(step) or libraries.is_container(step):
            found += undeclared(_steps_inside(step))
        elif not (is_declared_pixelwise(step) or libraries.is_pixelwise(step)):
            found.append(step)
    return found


def left_behind(step: Any, target: str) -> ValueError:
    """The error for a step that is for the image alone."""
    return ValueError(
        f"{step_name(step)} would move the image and leave its {_TARGET_NAMES[target]} behind. "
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
    """Whether a label has the shape of a mask, boxes or points, for an image or a batch of them."""
    is_batch = len(getattr(image, "shape", ())) == 4
    return is_pillow(label) or len(getattr(label, "shape", ())) > 1 + is_batch


class KeepsSize:
    """The user's step beside a `target`. It sees the image alone, and so must keep its size.

    Beside a second image or stored boxes, it has to keep only the aspect ratio.
    """

    _target: str | None = None

    def __init__(self, step: Callable[[Any], Any], target: str | None = None) -> None:
        self._step, self._target = step, target
        self.__name__ = step_name(step)

    @property
    def takes_arrays(self) -> bool:
        return bool(getattr(self._step, "takes_arrays", False))

    def __call__(self, image: Any) -> Any:
        before, result = image_size(image), self._step(image)
        for view in result if isinstance(result, (list, tuple)) else [result]:
            after, is_stored = image_size(view), self._target == STORED_BOXES
            may_rescale = is_stored or self._target == "image"
            is_resize = _only_rescales(_unwrapped(self)) or _is_rescaled(before, after)
            if after != before and not (may_rescale and is_resize):
                raise ValueError(
                    f"{self.__name__} changed the image's size from {before} to {after}, which its "
                    f"target cannot follow. {SAY_WHICH_LABELS if is_stored else MOVE_BOTH}"
                )
        return result


def _is_rescaled(before: tuple[int, ...], after: tuple[int, ...]) -> bool:
    """Whether one factor gives both edges, to within a pixel of rounding."""
    if len(after) != 2:
        return False
    return abs(after[0] * before[1] - after[1] * before[0]) < sum(before)
