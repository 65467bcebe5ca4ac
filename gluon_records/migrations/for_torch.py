"""The migrations that need PyTorch."""

from __future__ import annotations

from ..torch.loader import DataLoader
from ..torch.trainers import OwnCollation
from .hooks import State, migrates
from .importing import add_names
from .loaders import find_route, is_old_loader, migrate_loader
from .names import MOVED_OUT_OF_TORCH

add_names(MOVED_OUT_OF_TORCH)


@migrates(OwnCollation)
def _own_collation(collation: OwnCollation, state: State) -> None:
    find_route(state)


@migrates(DataLoader)
def _loader(loader: DataLoader, state: State) -> None:
    if not is_old_loader(state):
        return
    shown = migrate_loader(state)
    own_settings = {
        "prefetch_factor": None,  # `prefetch` has what that came to
        "worker_init_fn": state.get("_worker_init_fn"),
        "multiprocessing_context": state.get("_context"),
        "pin_memory_device": state.get("pin_memory_device", ""),
        "in_order": state.get("_in_order", True),
    }
    state["_settings"].update(own_settings)
    if "_listener" in state:
        _follow_batch_sampler(state)
    else:
        _become_stock(loader, state, {**shown, **own_settings})


def _follow_batch_sampler(state: State) -> None:
    """For a loader that has shown its arguments and a `BatchSampler` already."""
    state["_finds_shard"] = state.get("shard") == "auto"
    order, listener, batches = state["_order"], state["_listener"], state.get("batch_sampler")
    if order.batch_size and getattr(batches, "sampler", None) is listener:
        state["_stock_batches"] = batches
        state["_followed"] = order.batch_size, order.last_batch == "discard", listener


def _become_stock(loader: DataLoader, state: State, shown: State) -> None:
    """For a loader that was not yet PyTorch's, and so has none of that one's attributes."""
    route, has_workers = state["_route"], state["_workers"] > 0
    state["_is_sharded"] = shown["shard"] is not None
    if route.leaves_jpegs:  # its Device had no decoder of its own
        pin_device = 0 if shown["pin_memory"] else None
        state["_destination"] = route.framework.destination(shown["device"], pin_device, True)
    loader.__dict__.update(state)
    shown.update(
        loader._stock_samplers(shown["sampler"], shown["batch_sampler"], common_seed=True),
        drop_last=shown["last_batch"] == "discard",
        collate_fn=route.batchify or OwnCollation(route),
        timeout=(shown["timeout"] or 0) * has_workers,
        persistent_workers=None if has_workers else False,
        generator=None,
        dataset=state["_dataset"],
        batch_size=state["_batch_size"],
    )
    loader._show(shown)
