"""Fusing neighbouring built-in steps into one pass over the pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.draws import Draws
from ..base.types import Array
from ..images import opencv
from ..images.plan import CannotPlan, Plan, Values
from .colour import Colour
from .steps import Planned, Pointwise, RandomApply
from .tensor import ToTensor

MOST_CHANNELS = 4


class Run(NamedTuple):
    """The first `length` of some steps, as a plan and then the conversions of values."""

    length: int
    plan: Plan
    conversions: tuple[Pointwise, ...]
    planar: bool

    def convert(self, image: Array) -> Array:
        for step in self.conversions:
            image = step._convert(image)
        return image

    def finish(self, moved: Array) -> Array:
        """A new array, from an HWC image of any type on which the plan has been carried out."""
        if moved.dtype == np.uint8 and moved.shape[2] <= MOST_CHANNELS:
            values = self.values(moved.shape[2])
            out = np.empty(values.shape(np.array(moved.shape[1::-1]), moved.shape[2]), values.dtype)
            opencv.store(moved, values, out)
            return out
        converted = self.convert(moved)
        return np.array(converted.transpose(2, 0, 1) if self.planar else converted, order="C")

    def values(self, channels: int) -> Values:
        """The conversions as a table, which gives the very numbers that they would."""
        if not self.conversions:
            return Values(None, self.planar)
        levels = np.arange(256, dtype=np.uint8)[:, None].repeat(channels, axis=1)
        with np.errstate(all="ignore"):  # the images may never hold the levels that overflow
            table = np.ascontiguousarray(self.convert(levels).T)
            formulas = np.array([[1, 0, 1]] * channels, np.float32)
            for step in self.conversions:
                step._guess_formulas(formulas)
        return Values(table, self.planar, formulas)


def _edited(step: Any, plan: Plan, streams: Array, number: int, converted: bool) -> Plan:
    if isinstance(step, RandomApply):
        chosen, own_streams = step._choose(streams, number)
        changed = plan
        for inner_number, inner in enumerate(step._steps):
            changed = _edited(inner, changed, own_streams, inner_number, converted)
        return changed.where(chosen, plan)
    if not isinstance(step, Planned) or (converted and isinstance(step, Colour)):
        raise CannotPlan("this step needs the pixels")
    return step._edit(plan, Draws(streams, number))


def fuse(
    steps: Sequence[Any], number: int, sizes: Array, streams: Array, planar: bool = False
) -> Run:
    """Fuse as many of `steps`, all built-in, as suit every image of `sizes`.

    `number` is the first step's place in the whole pipeline. A step's draws depend on that, and
    not on where runs happen to end. Raises `CannotPlan` if the first step cannot be planned.
    """
    plan = Plan.identity(sizes)
    conversions: list[Pointwise] = []
    for length, step in enumerate(steps):
        if isinstance(step, Pointwise):
            conversions.append(step)
            plan = plan._replace(move_only=True)
            if isinstance(step, ToTensor):
                planar = step._layout == "CHW"
            continue
        try:
            plan = _edited(step, plan, streams, number + length, bool(conversions))
        except CannotPlan:
            if length == 0:
                raise
            return Run(length, plan, tuple(conversions), planar)
    return Run(len(steps), plan, tuple(conversions), planar)
