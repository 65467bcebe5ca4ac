"""A release's loaders, and what they held. Each keeps its order, its epoch and its position."""

from __future__ import annotations

from typing import Any

from ..base.cores import default_workers
from ..datasets.dataset import Dataset
from ..engine.route import Route
from ..loading import stock
from ..loading.loader import DataLoader
from ..loading.order import Order, OwnOrder, SamplerOrder
from ..loading.progress import Loop, Progress
from ..loading.stats import FOREIGN_READING, LOCAL_READING, Meter, Stats
from .hooks import State, migrates, rename

_UNUSED = "_pool", "_given", "_restarts_always", "_lost_in_stock"


def find_route(state: State) -> None:
    rename(state, _assembler="_route", _builder="_route")


@migrates(stock.Batches)
def _stock_batches(batches: stock.Batches, state: State) -> None:
    find_route(state)


@migrates(SamplerOrder)
def _sampler_order(order: SamplerOrder, state: State) -> None:
    rename(state, _pipeline="pipeline", _seed="seed", _sampler="source")
    rename(state, _last_batch="last_batch", _spares="_replacements")
    state.setdefault("sampler_epochs", {})


@migrates(Loop)
def _loop(loop: Loop, state: State) -> None:
    if "has_delivered" in state:
        state["batches"] = int(state.pop("has_delivered"))


@migrates(Meter)
def _meter(meter: Meter, state: State) -> None:
    if "_seconds" in state:
        state["_totals"] = {**Meter()._totals, **state.pop("_seconds")}


@migrates(Stats)
def _stats(stats: Stats, state: State) -> None:
    if "_reads_records" in state:
        state["_reading_advice"] = LOCAL_READING if state.pop("_reads_records") else FOREIGN_READING


def _progress(epoch: int, position: int | None, running: object) -> Progress:
    progress = Progress()
    progress.move_to(epoch, position)
    if running is not None:  # a loop had begun that epoch, so the next loop takes the next one
        loop = progress.start()
        progress.delivered(loop, position)
        loop.open = False
    return progress


def _placement(destination: Any) -> State:
    """The arguments that gave PyTorch's `Device`, or MXNet's list of contexts."""
    device, pinned = getattr(destination, "_device", None), None
    for context in getattr(destination, "_contexts", ()):
        if context.device_type == "cpu_pinned":
            pinned = context.device_id
        else:
            device = context
    is_pinned = pinned is not None or getattr(destination, "_pin", False)
    return {"device": device, "pin_memory": is_pinned, "pin_device_id": pinned or 0}


def _settings(state: State) -> State:
    """The arguments that may be assigned, from what they had led to."""
    route, threaded = state["_route"], state["_threaded"]
    return {
        "batchify_fn": route.batchify,
        "mix": route.mixup,
        "ragged": None,
        "pad_multiple": 1,
        "batch_transform": None,
        "seed": state["_order"].seed,
        "on_error": "skip" if route.skip else "raise",
        "max_skipped": state["_skips"]._budget,
        "num_workers": state["_workers"],
        "thread_pool": None if threaded == route.builtin else threaded,
        "prefetch": None if state["_prefetch_is_default"] else state["_prefetch"],
        "timeout": state["_timeout"],
        "persistent_workers": state["_persistent"],
        "auto_reload": state["_auto_reload"],
        **_placement(state["_destination"]),
    }


def _order_arguments(order: Order) -> State:
    """The loader's arguments that give this order."""
    shuffle, shard = False, None
    if isinstance(order, OwnOrder):
        given = order.sampler
        shuffle = order.shuffle and given is None
        shard = (order.rank, order.ranks) if order.ranks > 1 else None
    else:
        given = order.source
    return {
        "shuffle": shuffle,
        "sampler": given if order.batch_size else None,
        "last_batch": order.last_batch if order.batch_size else None,
        "batch_sampler": None if order.batch_size else given,
        "shard": shard,
    }


def is_old_loader(state: State) -> bool:
    return "_assembler" in state or "_builder" in state


def migrate_loader(state: State) -> State:
    """Edit its private attributes, and return the public ones that today's loader shows."""
    find_route(state)
    for name in _UNUSED:
        state.pop(name, None)
    if "_progress" not in state:
        state["_progress"] = _progress(*map(state.pop, ("_epoch", "_position", "_running")))
        state["_prefetch"] *= state["_workers"] > 0
        state["_has_processes"] = state["_workers"] > 0 and not state["_threaded"]
        state["_persistent"] = state["_executor"] = None
    route = state["_route"] = Route(*state["_route"])
    settings = state["_settings"] = _settings(state)
    if route.mixup is not None:
        state["_route"] = route._replace(mixup=route.mixup._frozen())
    is_ours = isinstance(state["_dataset"], Dataset) or route.pipeline.reads_images
    state["_default_workers"] = default_workers() if is_ours else 0
    return {**settings, **_order_arguments(state["_order"])}


@migrates(DataLoader)
def _loader(loader: DataLoader, state: State) -> None:
    if is_old_loader(state):
        loader._show(migrate_loader(state))
