"""A loader's place in its run, as plain data."""

from __future__ import annotations

import os
import warnings
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..datasets.pipeline import Pipeline
from .order import Order, OwnOrder, SamplerOrder
from .progress import Progress

_VERSIONS = (1, 2)  # a state is saved in the oldest version that can express it
_NUMBERS = ("seed", "epoch", "position")


def _stateless() -> ValueError:
    return ValueError(
        "a loader with its own sampler or batch_sampler has no state, because that order could not "
        "be repeated. Use shuffle=True, gluon_records.samplers, or a sampler that has set_epoch."
    )


def _identity(pipeline: Pipeline) -> dict[str, Any]:
    """The same for a copy of the files on another machine. Their names are only for messages."""
    checksum = 0 if pipeline.rows is None else zlib.crc32(pipeline.rows.array.data)
    files = type(pipeline.source).__name__
    if pipeline.reads_records:
        catalog = pipeline.source.catalog
        checksum = zlib.crc32(repr(pipeline.source.fingerprints).encode(), checksum)
        files = os.path.basename(catalog.files[0].path) + ", ..." * (len(catalog.files) > 1)
    return {"name": files, "samples": len(pipeline), "checksum": checksum}


def _order_identity(order: Order) -> dict[str, Any]:
    if isinstance(order, OwnOrder):
        return {"shuffle": order.shuffle, "sampler": order.sampler and order.sampler._identity}
    settings = (getattr(order.with_epochs, name, None) for name in ("seed", "shuffle"))
    shown = ", ".join(str(one) for one in settings if isinstance(one, int))
    return {"shuffle": False, "sampler": f"{type(order.source).__name__}({shown})"}


def save(order: Order, dataset: Pipeline, progress: Progress) -> dict[str, Any]:
    """The position counts the samples of all ranks, so that it suits any number of them."""
    (epoch, position), identity = progress.checkpoint, _order_identity(order)
    newer: dict[str, Any] = {}
    if progress.is_told_epochs and position is not None and order.is_finished(position):
        newer["finished"] = True
    if isinstance(order, SamplerOrder):
        if order.with_epochs is None and not progress.is_told_epochs:
            raise _stateless()
        position = position or 0
        newer.update(sampler=identity["sampler"], sampler_epoch=order.sampler_epochs.get(epoch))
    else:
        position = order.start(epoch) if position is None else position
        if order.sampler:
            ranks = order.layout_ranks(epoch - (position < 0))
            newer.update(sampler=identity["sampler"], ranks=ranks)
    return {
        "version": 2 if newer else 1,
        "dataset": _identity(dataset),
        "shuffle": identity["shuffle"],
        "seed": order.seed,
        "epoch": epoch,
        "position": position,
        **newer,
    }


def restore(order: Order, dataset: Pipeline, progress: Progress, state: Any) -> Order:
    """Moves `progress`, and returns the order to go on with."""
    version = state.get("version") if isinstance(state, Mapping) else None
    if version not in _VERSIONS:
        raise ValueError(
            f"this is no loader state of version 1 or 2 (its version is {version!r}). Give "
            "what state_dict() returned, and if a newer gluon_records made it, upgrade."
        )
    try:
        seed, epoch, position = (int(state[name]) for name in _NUMBERS)
        theirs = {**state["dataset"], "shuffle": state["shuffle"], "sampler": state.get("sampler")}
        ranks = int(state.get("ranks", order.ranks))
        sampler_epoch = None if state.get("sampler_epoch") is None else int(state["sampler_epoch"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"this loader state is damaged ({error!r}). Use another one.") from None
    was_own, finished = "sampler_epoch" not in state, bool(state.get("finished"))
    if was_own and isinstance(order, SamplerOrder) and order.with_epochs is None:
        raise _stateless()
    # A trainer puts its own sampler in, or leaves it out, as the number of devices changes.
    both_own = was_own and isinstance(order, OwnOrder)
    ours = {**_identity(dataset), **_order_identity(order)}
    differing = {name for name in ours if theirs.get(name) != ours[name]} - {"name"}
    if differing if both_own else differing - {"shuffle", "sampler"}:
        raise ValueError(
            f"this state is another loader's.\n  The state has {theirs}\n  This loader has {ours}\n"
            "Open the same records in the same way, or start afresh and set loader.epoch."
        )
    too_far = both_own and isinstance(order, OwnOrder) and position > order.length
    if epoch < 0 or ranks < 1 or too_far or (position < 0 and epoch == 0):
        raise ValueError(f"this loader state is damaged: epoch {epoch}, position {position}.")
    if position > 0 and not finished and (differing or not _repeats(order)):
        warnings.warn(
            f"This loader may not repeat the order that epoch {epoch} began with, so the rest of "
            "that epoch may miss some samples and repeat others. Later epochs are whole.",
            stacklevel=3,
        )
    if isinstance(order, OwnOrder):
        order = _own_resumed(order, seed, epoch, min(position, order.length), ranks)
        position = order.anchor[1]
    else:
        order.seed, position = seed, max(position, 0)
        if position and sampler_epoch is not None:
            order.set_epoch(sampler_epoch + finished)
        order.sampler_epochs = {epoch: order.sampler_epoch}
    (progress.move_past if finished else progress.move_to)(epoch, position)
    progress.allow_preview()
    return order


def _repeats(order: Order) -> bool:
    if isinstance(order, OwnOrder):
        return True
    is_fixed = order.with_epochs is not None or isinstance(order.source, (Sequence, np.ndarray))
    return is_fixed and order.last_batch != "rollover"


def _own_resumed(order: OwnOrder, seed: int, epoch: int, position: int, ranks: int) -> OwnOrder:
    if order.sampler and order.sampler._fills_batches:
        position -= position % (order.batch_size * order.ranks) * (position < order.length)
    elif position:
        order = order._replace(resumed_ranks=(epoch - (position < 0), ranks))
    return order._replace(seed=seed, anchor=(epoch, position))
