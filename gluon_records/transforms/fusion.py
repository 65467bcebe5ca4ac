"""Fusing neighbouring built-in steps into one plan."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Callable, NamedTuple

from ..base.types import Array
from ..images.backends.native import has_kernels
from ..images.float_support import has_float_kernels
from ..images.plan import CannotPlan, RenderPlan
from .program import Program, StepContext, Transform, is_builtin


def edited(plan: RenderPlan, step: Transform, context: StepContext) -> RenderPlan:
    """The plan with one more step. Work on floats joins it only if the extension can do that."""
    if step._needs_levels and not plan.keeps_levels:
        raise CannotPlan("work on levels, after they were converted")
    plan = step._edit_plan(plan, context.rng())
    if not has_float_kernels(plan):
        raise CannotPlan("work on floats that the extension cannot do")
    return plan


class _Fusion(NamedTuple):
    plan: RenderPlan

    def apply(self, step: Transform, context: StepContext) -> _Fusion:
        plan = edited(self.plan, step, context)
        if len(plan.passes) > 1 and not has_kernels(plan.passes[-1]).all():
            raise CannotPlan("that would take the passes before it from the extension")
        return _Fusion(plan)

    def choose(self, choices: Array, changes: Sequence[Callable[[_Fusion], _Fusion]]) -> _Fusion:
        plan = self.plan
        for number, change in enumerate(changes):
            plan = change(self).plan.where(choices == number, plan)
        return _Fusion(plan)


class Fused(NamedTuple):
    steps: int
    plans: tuple[RenderPlan, ...]
    has_views: bool = False  # without them there is one plan


def fuse(program: Program, stop: int) -> Fused:
    """As many of the first `stop` steps as can be planned for every image."""
    assert program.sizes is not None
    fusion, end = _Fusion(RenderPlan.identity(program.sizes)), program.end_of_builtins(0, stop)
    for number in range(end):
        try:
            fusion = program.run(fusion, number, number + 1)
        except CannotPlan:
            # The rest runs on arrays, where a fault is reported.
            return Fused(number, (fusion.plan,))
    if end < stop and is_builtin(program.steps[end]):
        with contextlib.suppress(CannotPlan):
            views = program.steps[end]._views(StepContext(program, end))
            return Fused(end + 1, tuple(view.run(fusion).plan for view in views), True)
    return Fused(end, (fusion.plan,))
