"""Steps that look at an image's boxes: to drop some, or to choose a crop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array
from ..images.plan import CannotPlan, RenderPlan
from .arguments import number
from .course import SLACK
from .program import State, StepContext, leaves, step_name, traits
from .steps import Step
from .tracks import Tracks

_State = TypeVar("_State", bound=State)


def _lacking_boxes(step: Step) -> CannotPlan:
    return CannotPlan(
        f"{step_name(step)} needs the image's boxes. Open the dataset with label='objects' or "
        "label='boxes', and give the step itself to dataset.transform(...), and not to "
        "transform_first or your own code."
    )


def refuse_box_steps(steps: Sequence[Any]) -> None:
    """Raise if one of some steps, which no boxes follow, needs them."""
    for step in leaves(steps):
        if traits(step)._needs_boxes:
            raise ValueError(*_lacking_boxes(step).args)


class BoxStep(Step):
    """A step that is an error where there are no boxes."""

    _needs_boxes = True

    def _interpret(self, state: _State, context: StepContext) -> _State:
        if context.program.boxes is None:
            raise _lacking_boxes(self)
        return state.apply(self._bind(context), context)


class FilterBoxes(BoxStep):
    """Drop objects by their boxes, with all that belongs to them. The image stays as it is.

    Args:
        min_size: The least width and height, in pixels.
        min_visibility: The least share that is left of the area that the box would have, had the
            steps before this one cut nothing off.
        max_aspect: The most that the long side may be of the short one. None sets no limit.
    """

    def __init__(
        self, min_size: float = 1, min_visibility: float = 0, max_aspect: float | None = None
    ) -> None:
        self._min_size = number("min_size", min_size, 0, math.inf)
        self._min_visibility = number("min_visibility", min_visibility, 0, 1)
        self._max_aspect = max_aspect
        if max_aspect is not None:
            number("max_aspect", max_aspect, 1, 1e9)

    def _move_boxes(self, tracks: Tracks, context: StepContext) -> Tracks:
        # Stored fractions are not exact, so a box right at a limit gets the benefit of the doubt.
        sides = tracks.boxes[:, 2:] - tracks.boxes[:, :2]
        short, long = sides.min(axis=1) + SLACK, sides.max(axis=1)
        dropped = short < self._min_size
        if self._min_visibility:
            dropped |= tracks.visibilities() + 1e-5 < self._min_visibility
        if self._max_aspect is not None:
            dropped |= long > self._max_aspect * short
        return tracks.without(dropped)


class CropByBoxes(BoxStep):
    """The base of the crops that are chosen by where the boxes are."""

    _is_random = _moves_pixels = True
    _drawn: Array  # the windows, once it is bound to some images

    def _windows(self, tracks: Tracks, rng: CounterRNG) -> Array:
        """Return each image's (x, y, width, height), inside it, whatever the other images are."""
        raise NotImplementedError

    def _keeps(self, boxes: Array, windows: Array) -> Array:
        """Whether each box stays, given the window of its image."""
        return np.ones(len(boxes), bool)

    def _bind(self, context: StepContext) -> CropByBoxes:
        drawn = context.decided(lambda tracks: self._windows(tracks, context.rng()))
        return self._with(_drawn=drawn)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.crop(self._drawn[:, :2], self._drawn[:, 2:])

    def _move_boxes(self, tracks: Tracks, context: StepContext) -> Tracks:
        kept = self._keeps(tracks.boxes, self._drawn[tracks.slots])
        return tracks.without(~kept).following(self, context)
