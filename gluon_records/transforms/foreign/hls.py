"""MXNet's shift of colours. It is here so that its kernel can be tested without MXNet."""

from __future__ import annotations

import numpy as np

from ...base.rng import CounterRNG
from ...images.plan import Operation, RenderPlan
from ...native.structs import Op
from ..steps import Step


class RandomHLS(Step):
    """Adds whole numbers to the hue, the lightness and the saturation."""

    _is_random = _needs_levels = True

    def __init__(self, most: tuple[float, float, float]) -> None:
        if not all(abs(one) <= 1e6 for one in most):
            raise ValueError(f"random_h, random_l and random_s must be levels, not {most}")
        self._most = most

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        # MXNet blends two draws, which makes the extremes rare.
        blend = (rng.uniform(3) + 4 * rng.uniform(3)) / 5
        return plan.operate(Operation.of(Op.HLS_SHIFT, np.trunc((2 * blend - 1) * self._most)))
