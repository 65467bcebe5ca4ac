"""A loader's place in its run, as plain data."""

from __future__ import annotations

import os
import warnings
import zlib
from collections.abc import Mapping
from typing import Any

from ..base.cluster import process_rank
from ..engine.pipeline import Pipeline
from ..records.checksums import contradict
from ..sources.user_dataset import UserDataset
from .bucket_order import BucketOrder, Place
from .order import Order, OwnOrder, SamplerOrder
from .progress import Progress
from .replay import START_AGAIN, Draws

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
    source = pipeline.source
    if isinstance(source, UserDataset):
        name = type(source.dataset).__name__
    else:
        checksum = zlib.crc32(repr(source.fingerprints).encode(), checksum)
        name = type(source).__name__
    for stored in pipeline.stored_sources()[:1]:
        first, *others = stored.container.storage.names
        name = os.path.basename(first) + ", ..." * bool(others)
    return {"name": name, "samples": len(pipeline), "checksum": checksum}


def _digests(pipeline: Pipeline) -> list[int | None]:
    """For each file, a number for its records' checksums, or None if it has no checksums."""
    containers = (stored.container for stored in pipeline.stored_sources())
    return [digest for container in containers for digest in container.digests or [None]]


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
        newer.update(
            _sampler_extras(order, progress, inside=bool(position) and "finished" not in newer)
        )
    else:
        position = order.start(epoch) if position is None else position
        if order.sampler:
            ranks = order.layout_ranks(epoch - (position < 0))
            newer.update(sampler=identity["sampler"], ranks=ranks)
        if isinstance(position, Place):
            newer["buckets"] = list(position.taken)
    digests = _digests(dataset)
    # An earlier release ignores these, so they need no newer version.
    checksums = {"checksums": digests} if set(digests) - {None} else {}
    return {
        "version": 2 if newer else 1,
        "dataset": _identity(dataset),
        "shuffle": identity["shuffle"],
        "seed": order.seed,
        "epoch": epoch,
        "position": int(position),
        **checksums,
        **newer,
    }


def _sampler_extras(order: SamplerOrder, progress: Progress, inside: bool) -> dict[str, Any]:
    """What the user's sampler needs to give the same batches again, besides its epoch."""
    extras: dict[str, Any] = {}
    epoch, draws = progress.checkpoint[0], progress.checkpoint_draws
    if draws is None and order.replay and order.replay[0] == epoch:
        draws = order.replay[1]
    if inside and draws and (draws.generators or order.with_epochs is None):
        extras["draws"] = draws._asdict()
    carried = [order._carried.get(one, []) for one in (epoch, epoch + 1)]
    if any(carried):
        extras["carried"] = [list(map(_plain, positions)) for positions in carried]
    return extras


def _plain(position: Any) -> Any:
    return position.item() if hasattr(position, "item") else position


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
        draws = Draws.of(state["draws"]) if "draws" in state else None
        carried = {epoch + at: list(one) for at, one in enumerate(state.get("carried", ()))}
        taken = [int(one) for one in state.get("buckets", ())]
        digests = [None if one is None else int(one) for one in state.get("checksums", ())]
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
    if contradict(digests, _digests(dataset)):
        raise ValueError(
            f"this state is another loader's. Its dataset, {theirs.get('name')}, had as many "
            "samples, but their checksums differ.\n"
            "Open the same records in the same way, or start afresh and set loader.epoch."
        )
    too_far = both_own and isinstance(order, OwnOrder) and position > order.length
    if epoch < 0 or ranks < 1 or too_far or (position < 0 and epoch == 0):
        raise ValueError(f"this loader state is damaged: epoch {epoch}, position {position}.")
    is_inside = position > 0 and not finished
    if is_inside and differing:
        raise ValueError(
            f"this state is inside epoch {epoch} of another order, so the rest of that epoch would "
            f"miss some samples and repeat others.\n  The state has {theirs}\n  This loader has "
            f"{ours}\nGive the loader that shuffle and sampler, {START_AGAIN}. Under Lightning, a "
            "loader with shard='auto' keeps its order on any number of devices."
        )
    if isinstance(order, BucketOrder):
        position = _place_among_buckets(order, position, taken) if is_inside else max(position, 0)
        order = order.with_seed(seed)
    elif isinstance(order, OwnOrder):
        order = _own_resumed(order, seed, epoch, min(position, order.length), ranks)
        position = order.anchor[1]
    else:
        draws = _draws_to_replay(order, draws) if is_inside else None
        order.replay = None if draws is None else (epoch, draws)
        order.seed, order._carried, position = seed, carried, max(position, 0)
        if position and sampler_epoch is not None:
            order.set_epoch(sampler_epoch + finished)
        order.sampler_epochs = {epoch: order.sampler_epoch}
    progress.resume(epoch, position, is_finished=finished)
    return order


def _draws_to_replay(order: SamplerOrder, draws: Draws | None) -> Draws | None:
    """What this process can use of the draws that a state holds, which may be another rank's."""
    if draws is None:
        if order.with_epochs is None and not order.is_listed:
            warnings.warn(
                "This state does not record how the sampler began its epoch. If that sampler is "
                "random, the rest of the epoch has another order. Later epochs are whole.",
                stacklevel=4,
            )
        return None
    if hasattr(order.source, "num_replicas"):  # all ranks draw one order, and take a share of it
        return draws._replace(first=[])
    if draws.rank == process_rank():
        return draws
    if draws.generators and not getattr(order.source, "replacement", False):
        raise ValueError(
            f"this state holds the draws of the sampler of rank {draws.rank}, so this rank cannot "
            f"repeat its own order. Give the sampler a set_epoch that decides it, {START_AGAIN}."
        )
    return None


def _place_among_buckets(order: BucketOrder, position: int, taken: list[int]) -> Place:
    place = order.place_of(taken)
    if place is None or place != position:
        raise ValueError(f"this loader state is damaged: position {position}, buckets {taken}.")
    return place


def _own_resumed(order: OwnOrder, seed: int, epoch: int, position: int, ranks: int) -> OwnOrder:
    if order.sampler and order.sampler._fills_batches:
        position -= position % (order.batch_size * order.ranks) * (position < order.length)
    elif position:
        order = order._replace(resumed_ranks=(epoch - (position < 0), ranks))
    return order._replace(seed=seed, anchor=(epoch, position))
