"""What the back end for PyTorch's devices supports. torch/backend.py executes such plans.

This much needs no PyTorch, so that a worker can decide what to leave to a device.
"""

from __future__ import annotations

from ...native.structs import PILLOW_FILTERS, Op, Subset
from ..plan import RenderPlan

_OPERATIONS = Subset([Op.KEEP, Op.BRIGHTNESS, Op.CONTRAST, Op.SATURATION, Op.HUE, Op.SHIFT])


def supports(plan: RenderPlan) -> bool:
    """Whether a device can finish all the images of a plan."""
    if len(plan.passes) > 1 or plan.float_passes or plan.erasure:
        return False
    (only,) = plan.passes
    has_operations = all(_OPERATIONS.holds(kinds).all() for kinds, _ in only.operations)
    return has_operations and not PILLOW_FILTERS.holds(only.filters).any()
