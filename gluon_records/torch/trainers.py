"""The samplers and the collation that trainers look for on a loader, and may build another from.

None of these refers to the loader, whose workers have to end when it is dropped.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import wraps
from typing import Any, Callable, NamedTuple, TypeVar, cast

import numpy as np
from torch.utils.data import DistributedSampler, RandomSampler, Sampler, SequentialSampler

from ..engine.route import Route
from ..loading.delivery import converted
from ..loading.order import Order, OwnOrder
from ..loading.progress import Progress, tell_epoch
from .bucket_batches import BucketBatches
from .with_lightning import meant_epochs

_Init = TypeVar("_Init", bound=Callable[..., None])


class _Listener:
    """Trainers tell the epoch to a loader's samplers, and never to the loader."""

    def __init__(self, order: Order, progress: Progress) -> None:
        self.order, self._progress = order, progress

    def set_epoch(self, epoch: int) -> None:
        tell_epoch(self._progress, self.order, *meant_epochs(epoch, self._progress, self.order))


class OrderView(_Listener, Sampler):  # type: ignore[misc]
    """This rank's dataset positions in our own order.

    The first `iter()` in each of the loader's epochs gives that epoch's, and each further one the
    next epoch's, since a loader that a trainer has built from this one does not advance ours.
    """

    order: OwnOrder
    has_common_seed = False  # whether the program chose one for all ranks
    _passes: tuple[object, int] = None, 0  # since the loader's progress had that stamp

    @property
    def epoch(self) -> int:
        stamp, passes = self._passes
        return self._progress.epoch + passes * (stamp == self._progress.stamp)

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self.set_epoch(epoch)

    def follow(self, progress: Progress) -> None:
        """Start again at the epoch of this loader, which may be one that was rebuilt."""
        self._passes = self._progress.stamp, progress.epoch - self._progress.epoch

    def _undropped(self) -> OwnOrder:
        """Dropping a short batch is left to the batch sampler."""
        pads = self.order.last_batch == "pad" and self.order.ranks > 1
        return self.order._replace(last_batch="pad" if pads else "keep")

    def __len__(self) -> int:
        order = self._undropped()
        return order._end(0) // order.ranks

    def begin_pass(self) -> int:
        """Return the epoch that an `iter()` gives now."""
        epoch = self.epoch
        self._passes = self._progress.stamp, epoch + 1 - self._progress.epoch
        return epoch

    def __iter__(self) -> Iterator[int]:
        order, epoch = self._undropped(), self.begin_pass()
        return (index for task in order.tasks(epoch) for index in task.indices.tolist())


class _SequentialView(OrderView, SequentialSampler):  # type: ignore[misc]
    pass


class _ShuffledView(OrderView, RandomSampler):  # type: ignore[misc]
    replacement, generator, _num_samples = False, None, None


class _ShardView(OrderView, DistributedSampler):  # type: ignore[misc]
    """Lightning leaves a loader with such a sampler as it is."""

    drop_last = False
    # The ranks may start after the loader is made.
    rank = property(lambda self: self.order.rank)
    num_replicas = property(lambda self: self.order.ranks)
    shuffle = property(lambda self: self.order.shuffle)
    seed = property(lambda self: self.order.seed)
    num_samples = property(len)
    total_size = property(lambda self: len(self) * self.order.ranks)


def view_of(order: OwnOrder, progress: Progress, dataset: Any, is_sharded: bool) -> OrderView:
    if is_sharded:
        view: OrderView = _ShardView(order, progress)
        view.__dict__.update(dataset=dataset)
        return view
    kind = OrderView if order.sampler else _ShuffledView if order.shuffle else _SequentialView
    view = kind(order, progress)
    view.__dict__.update(data_source=dataset)
    return view


class Positions(_Listener, SequentialSampler):  # type: ignore[misc]
    """The `.sampler` beside a `batch_sampler`, which PyTorch's loader has too."""

    def __len__(self) -> int:
        return len(self.order.pipeline)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))


class SamplerProxy(_Listener):
    """Passes for the user's sampler, in the loader's `.batch_sampler`."""

    def __init__(self, order: Order, progress: Progress, sampler: Any) -> None:
        vars(self).update(order=order, _progress=progress, _sampler=sampler)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._sampler)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_sampler"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._sampler, name, value)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _proxy, (self.order, self._progress, self._sampler)

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sampler)


def _proxy(*parts: Any) -> SamplerProxy:
    return SamplerProxy(*parts)


class OrderArguments(NamedTuple):
    batch_size: int | None
    shuffle: bool
    sampler: Any
    last_batch: str | None
    batch_sampler: Any
    seed: int | None
    shard: Any

    def reclaimed(self, dataset: Any) -> OrderArguments:
        """Lightning hands our order back inside samplers of its own, and then it stays ours."""
        sampler, batches = self.sampler, self.batch_sampler
        if type(batches) is BucketBatches:
            last_batch = "discard" if batches.drop_last else self.last_batch
            parts = batches.batch_size, False, batches.sampler, last_batch, None
            return OrderArguments(*parts, self.seed, self.shard).reclaimed(dataset)
        view = getattr(getattr(sampler, "dataset", None), "_sampler", None)
        if isinstance(sampler, DistributedSampler) and type(view) is OrderView:
            seed = view.order.seed if view.has_common_seed else sampler.seed
            shard: Any = sampler.rank, sampler.num_replicas
            return self._replace(sampler=view.order.sampler, seed=seed, shard=shard)
        if self.shard and type(sampler) is SequentialSampler and len(sampler) == len(dataset):
            return self._replace(sampler=None)  # its way to turn shuffling off
        if type(batches).__name__ == "_IndexBatchSamplerWrapper":  # notes positions for predict
            if not isinstance(view := getattr(batches, "sampler", None), OrderView):
                return self._replace(batch_size=None, last_batch=None)
            own = view.order
            last_batch = "pad" if own.last_batch == "pad" else None
            shard = (own.rank, own.ranks) if isinstance(view, _ShardView) else None
            return OrderArguments(
                own.batch_size, own.shuffle, own.sampler, last_batch, None, own.seed, shard
            )
        is_default_size = batches is not None and self.batch_size == 1
        return self._replace(batch_size=None) if is_default_size else self


class OwnCollation:
    """Our collation, as a `collate_fn` for a stock loader that a trainer builds from ours."""

    def __init__(self, route: Route) -> None:
        # Without the files and steps, which that loader has in its dataset.
        self._route = route._replace(pipeline=route.pipeline.over(()), mixup=None)

    def __call__(self, samples: list[Any]) -> Any:
        collate = self._route.collator(np.empty, "sample {} of the batch".format)
        return converted(self._route, None, collate(samples))


def rebuildable(init: _Init) -> _Init:
    """Let keywords override positional arguments, as Lightning needs when it rebuilds a loader."""
    names = list(inspect.signature(init).parameters)[1:]

    @wraps(init)
    def lenient(self: Any, *arguments: Any, **options: Any) -> None:
        if options.keys() >= {"shuffle", "sampler", "batch_sampler"}:
            arguments, options = (), {**dict(zip(names, arguments)), **options}
        init(self, *arguments, **options)

    return cast(_Init, lenient)
