"""Which epoch Lightning means when it calls a sampler's `set_epoch`.

The number alone does not say, and Lightning gives a loader nothing else, so we look at the caller.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Sized
from typing import Any

from ..loading.order import Order
from ..loading.progress import Progress


def _lightning_object() -> Any:
    """The Lightning loop or loader up the stack that is setting the epoch, or None."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "_set_sampler_epoch":
        frame = frame.f_back
    return frame and frame.f_back and frame.f_back.f_locals.get("self")


def _passes(fit_loop: Any, order: Order) -> int:
    """Our epochs in one of Lightning's, which restarts short loaders until the longest ends."""
    has_length = isinstance(getattr(order, "source", ()), Sized) and fit_loop.max_batches < math.inf
    if len(fit_loop._combined_loader.flattened) == 1 or not has_length:
        return 1
    return max(math.ceil(fit_loop.max_batches / max(order.steps(0), 1)), 1)


def meant_epochs(told: int, progress: Progress, order: Order) -> tuple[int, int]:
    """The epochs that the loader and its sampler should take, after `set_epoch(told)`."""
    caller = _lightning_object()
    if type(caller).__name__ == "_FabricDataLoader":  # it counts from 0 after a checkpoint too
        return (max(told, progress.next_epoch),) * 2
    if type(caller).__name__ != "_FitLoop":
        return told, told
    # With max_steps, `told` is one too high for good after a checkpoint at an epoch's end.
    epoch, passes = caller.trainer.current_epoch, _passes(caller, order)
    # Each pass is an epoch of ours, and a loaded state may be in any of them.
    return min(max(progress.epoch, epoch * passes), (epoch + 1) * passes - 1), epoch
