"""What our loader needs from Lightning and Fabric, beyond what they tell every loader.

Each hook leaves a run without a loader of ours as it is.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sized
from contextvars import ContextVar
from typing import Any, Callable

from ..loading.loader import DataLoader
from ..loading.marks import marked_like, marks_of
from ..loading.order import Order
from ..loading.progress import Progress
from .hooks import add_hook

# Lightning's training loop, while that tells its samplers the epoch.
_FIT_LOOP: ContextVar[Any] = ContextVar("fit_loop", default=None)


def add_hooks() -> None:
    """Hook into whichever of Lightning's packages are imported."""
    for package in ("lightning.pytorch", "pytorch_lightning"):
        add_hook(f"{package}.loops.fit_loop", "_FitLoop.on_advance_start", _start_epoch)
        add_hook(f"{package}.utilities.combined_loader", "CombinedLoader.__next__", _next_batch)
        add_hook(f"{package}.strategies.strategy", "_ForwardRedirection.__call__", _run_step)
    for package in ("lightning.fabric", "lightning_fabric"):
        add_hook(f"{package}.wrappers", "_FabricDataLoader.__iter__", _start_fabrics_epoch)


def only_seeds(worker_init_fn: Any) -> bool:
    """Whether it is the function that `seed_everything(workers=True)` gives every loader."""
    function = getattr(worker_init_fn, "func", None)
    return getattr(function, "__name__", None) == "pl_worker_init_function"


def _start_epoch(original: Callable[[Any], None], fit_loop: Any) -> None:
    if getattr(fit_loop, "is_resuming", fit_loop.restarting):
        _load_missed_states(fit_loop)
    token = _FIT_LOOP.set(fit_loop)
    try:
        original(fit_loop)
    finally:
        _FIT_LOOP.reset(token)


def _load_missed_states(fit_loop: Any) -> None:
    """Lightning loads the loaders' states only as it sets them up, and only inside an epoch.

    `estimated_stepping_batches` sets them up before the checkpoint is read.
    """
    states, loaders = fit_loop._combined_loader_states_to_load, fit_loop._combined_loader.flattened
    if not states or not any(isinstance(loader, DataLoader) for loader in loaders):
        return
    if fit_loop.restarting:
        fit_loop._load_combined_loader_states()
        iter(fit_loop._data_fetcher)
    elif fit_loop.trainer.world_size == 1:  # the checkpoint has no other rank's seed
        stateful = [loader for loader in loaders if hasattr(loader, "load_state_dict")]
        for loader, state in zip(stateful, states):
            if isinstance(loader, DataLoader) and loader._seed_was_drawn:
                # Between epochs, a run may go on with other data.
                with contextlib.suppress(ValueError):
                    loader.load_state_dict(state)


def _passes(fit_loop: Any, order: Order) -> int:
    """Our epochs in one of Lightning's, which restarts short loaders until the longest ends."""
    has_length = isinstance(getattr(order, "source", ()), Sized) and fit_loop.max_batches < math.inf
    if len(fit_loop._combined_loader.flattened) == 1 or not has_length:
        return 1
    return max(math.ceil(fit_loop.max_batches / max(order.steps(0), 1)), 1)


def meant_epochs(told: int, progress: Progress, order: Order) -> tuple[int, int]:
    """The epochs that the loader and its sampler should take, after `set_epoch(told)`."""
    fit_loop = _FIT_LOOP.get()
    if fit_loop is None or told != fit_loop.epoch_progress.current.processed:
        return told, told
    # With max_steps, `told` is one too high for good after a checkpoint at an epoch's end.
    epoch, passes = fit_loop.trainer.current_epoch, _passes(fit_loop, order)
    # Each pass is an epoch of ours, and a loaded state may be in any of them.
    return min(max(progress.epoch, epoch * passes), (epoch + 1) * passes - 1), epoch


def _next_batch(original: Callable[[Any], Any], combined_loader: Any) -> Any:
    for loader in combined_loader.flattened:
        if isinstance(loader, DataLoader):
            loader._needs_lasting_marks = True
    return original(combined_loader)


def _run_step(
    original: Callable[..., Any],
    redirection: Any,
    wrapper_module: Any,
    original_module: Any,
    method_name: str,
    *arguments: Any,
    **options: Any,
) -> Any:
    """On a GPU, `DistributedDataParallel` hands the step a plain list in the place of a batch."""
    batch = arguments[0] if arguments else None

    def mark_again(module: Any, given: tuple[Any, ...]) -> tuple[Any, ...] | None:
        lost_marks = given and type(given[0]) in (list, tuple)
        handle.remove()  # the step may call the module itself
        return (marked_like(batch, given[0]), *given[1:]) if lost_marks else None

    with contextlib.ExitStack() as hooks:
        if marks_of(batch):
            handle = hooks.enter_context(original_module.register_forward_pre_hook(mark_again))
        modules = wrapper_module, original_module
        return original(redirection, *modules, method_name, *arguments, **options)


def _start_fabrics_epoch(original: Callable[[Any], Any], wrapper: Any) -> Any:
    """Fabric counts the epochs from 0, even after the loader has loaded a state."""
    loader = wrapper._dataloader
    if isinstance(loader, DataLoader):
        wrapper._num_iter_calls = loader._progress.next_epoch
        loader._needs_lasting_marks = True
    return original(wrapper)
