"""Calling the v2 steps that we cannot translate with the image and its target, as v2 does."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from ..alignment import image_size, is_target_of, movers, undeclared
from ..pixelwise import is_declared_pixelwise
from ..program import inherits_call, is_untranslated, step_name, unwrapped
from ..steps import Compose
from . import by_type
from .calls import accepts
from .forms import Form, is_pillow
from .libraries import class_name, has_own_forward, is_v2, is_v2_compose
from .object_keys import keep_in_step
from .translation import Setting, in_sequence, untranslated


def split(translated: Any, original: Any, setting: Setting) -> list[Any]:
    """Return the parts of a pipeline that has been translated as far as it can be.

    Each is a `SampleSteps`, or steps for the image that the target can follow.
    """
    if setting.arrays != "torch" or not (
        setting.has_annotations or setting.target == "second image"
    ):
        return [translated]
    if translated is original and has_own_forward(original):  # a function like any other
        return [translated]
    steps = list(in_sequence([translated]))
    needing = [number for number, step in enumerate(steps) if _needs_target(step, setting)]
    if not needing:
        return [translated]
    start, rest = steps[: needing[0]], steps[needing[0] :]
    theirs = [unwrapped(step) for step in rest if not _is_for_the_image(step)]
    if not all(_can_have_target(step, is_v2_compose(original)) for step in theirs):
        return [translated]
    parts: list[Any] = [Compose(start)] if start else []
    for is_for_the_image, run in groupby(rest, _is_for_the_image):
        own = list(run)
        parts.append(Compose(own) if is_for_the_image else SampleSteps(own, setting))
    return parts


def _is_for_the_image(step: Any) -> bool:
    return inherits_call(step) or is_declared_pixelwise(unwrapped(step))


def _needs_target(step: Any, setting: Setting) -> bool:
    """Whether a sample would go wrong if the step saw just one image at a time."""
    if _is_for_the_image(step):
        return False
    original = unwrapped(step)
    if movers([step]) or accepts(original, 1) is False:
        return True
    if setting.target == "second image":  # the user's steps run on each, with the same draws
        return False
    return bool(undeclared([step])) or by_type.changes_target(original, setting.target)


def _can_have_target(step: Any, is_in_v2_compose: bool) -> bool:
    return (is_in_v2_compose or is_v2(step)) and accepts(step, 2) is not False


class SampleSteps:
    """A function of the whole sample, which calls steps as v2's `Compose` does."""

    def __init__(self, steps: Sequence[Any], setting: Setting) -> None:
        if "keypoints" in setting.target_keys:
            _refuse_flips(steps)
        first = steps[0]
        if is_v2(first) and not is_untranslated(first):  # it may come after a step of ours
            first = untranslated(first, Form.UNKNOWN)
        self._steps, self._target = (first, *steps[1:]), setting.target
        self._are_generic = [_is_generic(unwrapped(step)) for step in steps]
        self._moves_pixels = bool(movers(steps))
        self.__name__ = ", ".join(map(step_name, steps))

    def __call__(self, *sample: Any) -> Any:
        if len(sample) > 1:
            sample = *self._typed(*sample[:2]), *sample[2:]
        pairs = zip(self._steps, self._are_generic)
        for are_generic, run in groupby(pairs, key=lambda pair: pair[1]):
            steps = [step for step, _ in run]
            has_rows = self._target == "boxes" and len(sample) > 1 and is_target_of(*sample[:2])
            if are_generic and has_rows:
                image, rows, *others = sample
                image, target, *others = _called(steps, image, _as_dict(image, rows), *others)
                sample = image, _as_rows(target), *others
            else:
                sample = _called(steps, *sample)
        return sample if len(sample) > 1 else sample[0]

    def _typed(self, image: Any, target: Any) -> tuple[Any, Any]:
        """v2 leaves a bare tensor beside an image as it is, and earlier steps may have made one."""
        types = sys.modules["torchvision.tv_tensors"]
        if self._target == "objects" and self._moves_pixels and isinstance(target, dict):
            return image, _with_types(image, target)
        if not (_is_bare(target) and is_target_of(image, target)):
            return image, target
        if self._target == "second image":
            return types.Image(image) if _is_bare(image) else image, types.Image(target)
        return image, types.Mask(target) if self._target == "mask" else target


def _refuse_flips(steps: Sequence[Any]) -> None:
    for mover in movers(steps):
        if "Flip" in class_name(mover):
            raise ValueError(
                f"{step_name(mover)} would not swap the left keypoints with the right ones. Use "
                "gluon_records.transforms.RandomFlipLeftRight(keypoint_pairs=...) in its place."
            )


def _is_generic(step: Any) -> bool:
    """Whether it takes any sample, and finds the image and the target by their types."""
    return is_v2(step) and accepts(step, 3) is True


def _is_bare(value: Any) -> bool:
    return type(value) is sys.modules["torch"].Tensor


def _called(steps: Sequence[Any], *sample: Any) -> tuple[Any, ...]:
    """Return the sample after the steps."""
    for step in steps:
        original = unwrapped(step)
        if len(sample) == 1:
            sample = (step(*sample),)
            continue
        result = step(*sample)
        if is_pillow(result) or hasattr(result, "shape"):
            raise TypeError(
                f"{step_name(step)} was called with (image, target), as in a v2.Compose, and has "
                "returned no target. If it is for the image alone and moves no pixel, say so with "
                "transforms.Pixelwise(step)."
            )
        if _is_generic(original):
            keep_in_step(original, sample[1], result[1])
        sample = tuple(result) if isinstance(result, (tuple, list)) else (result,)
    return sample


def _with_types(image: Any, target: dict[str, Any]) -> dict[str, Any]:
    """Return a dict of objects in which the boxes and the masks are tv_tensors."""
    types, typed = sys.modules["torchvision.tv_tensors"], dict(target)
    if _is_bare(target.get("boxes")):
        canvas = image_size(image)[::-1]
        typed["boxes"] = types.BoundingBoxes(target["boxes"], format="XYXY", canvas_size=canvas)
    if _is_bare(target.get("masks")):
        typed["masks"] = types.Mask(target["masks"])
    return typed


def _as_dict(image: Any, rows: Any) -> dict[str, Any]:
    """Return the rows of `label="boxes"` as a target that v2 knows."""
    values = sys.modules["torch"].tensor(np.asarray(rows))
    return _with_types(image, {"boxes": values[:, :4], "labels": values[:, 4:]})


def _as_rows(target: dict[str, Any]) -> Any:
    return np.hstack([np.asarray(target["boxes"]), np.asarray(target["labels"])])
