"""Running steps on an image that is already an array."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from ..base.draws import Draws
from ..base.frameworks import Framework, framework_of
from ..base.types import Array
from ..images import opencv
from .colour import RandomLighting
from .planner import MOST_CHANNELS, fuse
from .steps import Compose, RandomApply, Unfused, flatten, is_builtin
from .targets import movers
from .tensor import Normalize, ToTensor

_LIGHTING_TOO_LATE = "RandomLighting adds levels from 0 to 255: put it before ToTensor."


def check_order(steps: Sequence[Any], scaled: bool = False) -> None:
    for step in steps:
        if scaled and isinstance(step, RandomLighting):
            raise ValueError(_LIGHTING_TOO_LATE)
        if isinstance(step, RandomApply):
            check_order(step._steps, scaled)
        scaled = is_builtin(step) and (
            scaled or (isinstance(step, ToTensor) and step._dtype != "uint8")
        )


def leading_builtins(steps: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(takewhile(is_builtin, steps))


def streams_for(steps: Sequence[Any], framework: Framework, count: int = 1) -> Array:
    """Leaves the global generators alone unless a step will draw."""
    if any(getattr(step, "_is_random", False) for step in steps):
        return framework.loose_streams(count)
    return np.zeros(count, np.uint64)


def call(step: Any, image: Any, labels: Sequence[Any]) -> Any:
    """What `Step.__call__` does."""
    if any(len(getattr(label, "shape", ())) > 1 for label in labels) and movers([step]):
        warnings.warn(
            "A step that is called moves its first argument alone. To move a mask or boxes with "
            "it, give the step itself to dataset.transform.",
            stacklevel=3,
        )
    steps, framework = flatten(step), framework_of(image)
    check_order(steps)
    stream = streams_for(steps, framework)
    if isinstance(step, RandomApply):
        chosen, stream = step._choose(stream, 0)
        steps = step._steps if chosen[0] else ()
    if isinstance(step, (Compose, RandomApply)):
        return ImageInProgress(image, framework).run(steps, 0, stream).given()
    # Directly, or a subclass that has just called us would be called again.
    return framework.wrap(_run_builtins(steps, 0, framework.unwrap(image), stream, None)[0])


class ImageInProgress:
    """Keeps an image as NumPy between built-in steps, and converts it only for the user's."""

    def __init__(self, value: Any, framework: Framework, planar: bool | None = None) -> None:
        """With `planar` given, `value` is a NumPy array of ours, and that is its layout."""
        self.value, self._framework = value, framework
        self._planar, self._ours = planar, planar is not None

    def given(self) -> Any:
        """The image as the user's code should get it."""
        return self._framework.wrap(self.value) if self._ours else self.value

    def run(self, steps: Sequence[Any], number: int, stream: Array) -> ImageInProgress:
        done = 0
        while done < len(steps):
            builtins = leading_builtins(steps[done:])
            if builtins:
                array = framework_of(self.value).unwrap(self.value)
                self.value, self._planar = _run_builtins(
                    builtins, number + done, array, stream, self._planar, self._ours
                )
            else:
                self.value = steps[done](self.given())
            self._ours = bool(builtins)
            done += len(builtins) or 1
        return self


def _looks_planar(image: Array, steps: Sequence[Any], last_known: bool | None) -> bool:
    """The user's code may have changed the layout, so the shape has the first word."""
    first, _, last = image.shape
    if any(isinstance(step, ToTensor) for step in steps):
        return False
    if first != last and (
        image.dtype.kind == "f" or (first <= MOST_CHANNELS) != (last <= MOST_CHANNELS)
    ):
        return first < last
    return isinstance(steps[0], Normalize) if last_known is None else last_known


def _run_builtins(
    steps: Sequence[Any],
    number: int,
    image: Any,
    stream: Array,
    planar: bool | None,
    certain: bool = False,
) -> tuple[Array, bool]:
    """A new array, and whether it is CHW."""
    image = np.asarray(image)
    if image.ndim not in (2, 3, 4) or image.dtype.kind not in "biuf" or image.size == 0:
        raise ValueError(
            f"{type(steps[0]).__name__} needs an image (HW, HWC or CHW) or a batch of them, not "
            f"{image.dtype} of shape {image.shape}. Check what the step before it returns."
        )
    if image.ndim == 4:
        results = [_run_builtins(steps, number, one, stream, planar, certain) for one in image]
        return np.stack([result for result, _ in results]), results[0][1]
    if image.ndim == 2:
        result, planar = _run_builtins(steps, number, image[..., None], stream, False, True)
        has_channels = any(isinstance(step, ToTensor) for step in steps)
        return result if has_channels else result[..., 0], planar

    planar = bool(planar) if certain else _looks_planar(image, steps, planar)
    while steps:
        pixels = image.transpose(1, 2, 0) if planar else image
        if isinstance(steps[0], RandomApply):
            chosen, own_stream = steps[0]._choose(stream, number)
            if chosen[0] and steps[0]._steps:
                image, planar = _run_builtins(steps[0]._steps, 0, image, own_stream, planar, True)
            steps, number = steps[1:], number + 1
            continue
        if isinstance(steps[0], Unfused):
            pixels = steps[0]._apply(pixels, Draws(stream, number))
            image = np.array(pixels.transpose(2, 0, 1) if planar else pixels, order="C")
            steps, number = steps[1:], number + 1
            continue
        if planar and image.dtype.kind == "f" and isinstance(steps[0], RandomLighting):
            raise ValueError(_LIGHTING_TOO_LATE)
        run = fuse(steps, number, np.array([pixels.shape[1::-1]], np.int64), stream, planar)
        image = run.finish(opencv.carry_out(pixels.__getitem__, run.plan, 0))
        steps, number, planar = steps[run.length :], number + run.length, run.planar
    return image, planar
