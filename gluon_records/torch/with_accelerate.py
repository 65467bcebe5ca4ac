"""Making Accelerate's `prepare` and `skip_first_batches` give loaders of ours.

Both would build a stock loader from ours, which has neither our options nor our threads. Hugging
Face's Trainer resumes with the second. Each hook leaves every other loader as it is.
"""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Iterator, Sized
from functools import lru_cache
from typing import Any, Callable

import torch
from torch.utils.data import BatchSampler

from ..loading.bucket_order import Place
from ..loading.loader import DataLoader, Epoch
from ..loading.marks import marked_like, marks_of
from ..loading.order import Dealing, OwnOrder, SamplerOrder
from ..loading.sampler_order import Filled
from .hooks import add_hook

# Each loader by the id of its `.batch_sampler`, which is all that Accelerate passes on.
_OWNERS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def add_hooks() -> None:
    """Hook into Accelerate, if it is imported."""
    add_hook("accelerate.accelerator", "prepare_data_loader", _prepare)
    add_hook("accelerate.data_loader", "DataLoader", _make_loader)
    add_hook("accelerate.accelerator", "Accelerator.gather_for_metrics", _gather_for_metrics)


def _gather_for_metrics(
    original: Callable[..., Any], accelerator: Any, *arguments: Any, **options: Any
) -> Any:
    """Accelerate drops filler only at an epoch's end, and each aspect bucket may end in some."""
    tracker = accelerator.gradient_state.active_dataloader
    is_ours = isinstance(tracker, _tracker_class())
    if not is_ours or tracker.end_of_dataloader or tracker.remainder <= 0:
        return original(accelerator, *arguments, **options)
    tracker.end_of_dataloader = True
    try:
        return original(accelerator, *arguments, **options)
    finally:
        tracker.end_of_dataloader = False


def note_owner(batch_sampler: Any, loader: DataLoader) -> None:
    _OWNERS[id(batch_sampler)] = loader


def _make_loader(original: Any, dataset: Any, *arguments: Any, **options: Any) -> Any:
    """Stands for the stock class where Accelerate builds a loader, as it does to skip batches."""
    batches: Any = options.get("batch_sampler")
    skipped = None
    while type(batches).__name__ == "SkipBatchSampler":
        batches, skipped = batches.batch_sampler, (skipped or 0) + batches.skip_batches
    owner = _OWNERS.get(id(batches))
    if skipped is None or owner is None or owner.batch_sampler is not batches:
        return original(dataset, *arguments, **options)
    return Rest(owner, skipped, options["batch_sampler"])


class Rest(torch.utils.data.DataLoader):  # type: ignore[misc]
    """One of our loaders without the first batches of its next epoch. The two share their place."""

    def __init__(self, loader: Any, skipped: int, batch_sampler: Any) -> None:
        self.__dict__.update(_loader=loader, _skipped=skipped, batch_sampler=batch_sampler)

    def __getattr__(self, name: str) -> Any:
        if name == "_loader":  # while it is being unpickled
            raise AttributeError(name)
        return getattr(self._loader, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._loader, name, value)

    def __len__(self) -> int:
        return max(len(self._loader) - self._skipped, 0)

    def __iter__(self) -> Iterator[Any]:
        self._loader._skip(self._skipped)
        return iter(self._loader)


def _prepare(original: Callable[..., Any], loader: Any, *arguments: Any, **options: Any) -> Any:
    if isinstance(loader, Rest):
        prepared = _prepare(original, loader._loader, *arguments, **options)
        skipping = type(loader.batch_sampler)(prepared.batch_sampler, loader._skipped)
        return Rest(prepared, loader._skipped, skipping)
    if not isinstance(loader, DataLoader):
        return original(loader, *arguments, **options)
    call = inspect.signature(original).bind(loader, *arguments, **options)
    call.apply_defaults()
    return _prepared(loader, original, dict(list(call.arguments.items())[1:]))


def _prepared(loader: Any, prepare_stock: Callable[..., Any], options: dict[str, Any]) -> Any:
    """A copy that loads this rank's share. A loader with `shard` does so already, and stays."""
    loader._follow_settings()
    order = loader._order
    # Accelerate works out the ranks and the device on a stock loader that is never iterated.
    # Each rank can load its own share, so nothing needs to be dispatched.
    stock_options = {**options, "dispatch_batches": False, "use_stateful_dataloader": False}
    batches = _stock_batches(order)
    stock = torch.utils.data.DataLoader(loader.dataset, batch_sampler=batches)
    stock = prepare_stock(stock, **stock_options)
    rank = getattr(stock.batch_sampler, "process_index", 0)
    ranks = getattr(stock.batch_sampler, "num_processes", 1)

    is_seedable = options["use_seedable_sampler"] and loader._seed_was_drawn
    if is_seedable:
        seed = options.get("data_seed")
        order = order.with_seed(torch.initial_seed() if seed is None else seed)
    if isinstance(order, SamplerOrder):
        loader = loader._copy(_sampler_share(order, stock, rank, ranks))
    else:
        if options["split_batches"] and order.batch_size > 1:
            order = order._replace(batch_size=order.batch_size // ranks).check()
        is_uneven = order.last_batch == "keep" and not options["even_batches"]
        order = order._replace(leaves_out_filler=is_uneven)
        if loader._is_sharded:
            loader._use(order._replace(dealing=Dealing.FILLER_LAST))
        else:
            # A sampler of ours lays its epoch out for ranks that take turns.
            dealing = Dealing.FILLER_LAST if order.sampler or ranks == 1 else Dealing.BLOCKS
            loader = loader._copy(order._replace(rank=rank, ranks=ranks, dealing=dealing))
        loader.batch_sampler.even_batches = options["even_batches"]

    has_device = loader._settings.get("device") is not None
    device = None if has_device else stock.device
    loader._acceleration = Acceleration(device, non_blocking=options["non_blocking"])
    loader._show(
        {
            "use_stateful_dataloader": options["use_stateful_dataloader"],
            "total_dataset_length": len(loader.dataset),
            "total_batch_size": _total_batch_size(batches, ranks, options["split_batches"]),
        }
    )
    return loader


def _stock_batches(order: OwnOrder | SamplerOrder) -> Any:
    """The batch sampler that Accelerate is to deal out. For our own order, only its size counts."""
    if isinstance(order, OwnOrder):
        return BatchSampler(range(order.length), order.batch_size, drop_last=False)
    if order.batch_size is None:
        return order.source
    return BatchSampler(order.source, order.batch_size, order.last_batch == "discard")


def _total_batch_size(batches: Any, ranks: int, is_split: bool) -> int | None:
    size = getattr(batches, "batch_size", None)
    return size if size is None or is_split else size * ranks


def _sampler_share(order: SamplerOrder, stock: Any, rank: int, ranks: int) -> SamplerOrder:
    if ranks == 1 and order.last_batch in ("pad", "rollover"):
        return order.over(order.pipeline)
    if order.last_batch == "rollover":
        raise ValueError(
            "Accelerate deals out the batches of a custom sampler, and cannot roll samples over. "
            "Use last_batch='discard', or shuffle=True or gluon_records.samplers."
        )
    return order.by_batches(_Share(stock, rank, ranks))


class _Share:
    """This rank's batches of the user's sampler, as Accelerate deals them, with filler marked."""

    epoch = 0

    def __init__(self, stock: Any, rank: int, ranks: int) -> None:
        self.stock, self.rank, self.num_replicas = stock, rank, ranks
        self._whole = stock.batch_sampler if ranks == 1 else stock.batch_sampler.batch_sampler
        self.sampler = getattr(self._whole, "sampler", self._whole)

    @property
    def even_batches(self) -> bool:
        """Accelerate's `join_uneven_inputs` reads and sets this."""
        return getattr(self.stock.batch_sampler, "even_batches", False)

    @even_batches.setter
    def even_batches(self, value: bool) -> None:
        self.stock.batch_sampler.even_batches = value

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch
        self.stock.set_epoch(epoch)
        if hasattr(self._whole, "set_epoch"):
            self._whole.set_epoch(epoch)

    def remainder(self) -> int:
        """How many samples of the last step are real, over all ranks; or 0 if all are."""
        size = getattr(self._whole, "batch_size", None)
        if not (size and self.even_batches) or getattr(self._whole, "drop_last", False):
            return 0
        has_own_length = self.sampler is not self._whole and isinstance(self.sampler, Sized)
        return len(self.sampler if has_own_length else self.stock.dataset) % self._step(size)

    def _step(self, size: int) -> int:
        return size if self.stock.batch_sampler.split_batches else size * self.num_replicas

    def _pad(self, last: list[Any]) -> int:
        if remainder := self.remainder():
            return min(max((self.rank + 1) * len(last) - remainder, 0), len(last))
        # Batches without a fixed size are repeated whole.
        is_filled = self.even_batches and not getattr(self._whole, "drop_last", False)
        if is_filled and isinstance(self._whole, Sized) and not hasattr(self._whole, "batch_size"):
            return len(last) if 0 < len(self._whole) % self.num_replicas <= self.rank else 0
        return 0

    def __len__(self) -> int:
        return len(self.stock.batch_sampler)

    def __iter__(self) -> Iterator[list[Any]]:
        batches = iter(self.stock.batch_sampler)
        batch = next(batches, None)
        while batch is not None:
            following = next(batches, None)
            yield Filled(batch, self._pad(batch) if following is None else 0)
            batch = following


@lru_cache(maxsize=1)
def _tracker_class() -> Any:
    """Accelerate asks such an object whether the epoch is at its last batch."""
    from accelerate.data_loader import DataLoaderStateMixin
    from accelerate.state import GradientState

    class Tracker(DataLoaderStateMixin):  # type: ignore[misc]
        def __init__(self) -> None:
            self.gradient_state = GradientState()

    return Tracker


class Acceleration:
    """What `prepare` adds to a loader's epochs."""

    def __init__(self, device: Any, non_blocking: bool) -> None:
        self._device, self._non_blocking = device, non_blocking

    def agree_on_order(self, loader: Any) -> None:
        """Give all ranks one order for the next epoch. All must call this, if that is random."""
        from accelerate.utils import broadcast_object_list, synchronize_rng_states

        order, epoch = loader._order, loader._progress.next_epoch
        if isinstance(order, SamplerOrder):
            if isinstance(order.source, _Share):
                stock = order.source.stock
                synchronize_rng_states(stock.rng_types or [], stock.synchronized_generator)
            order.set_epoch(epoch)
            order.sampler_epochs[epoch] = order.sampler_epoch
            return
        if hasattr(loader.dataset, "set_epoch"):
            loader.dataset.set_epoch(epoch)
        is_random = order.shuffle or order.sampler is not None
        needs_common_seed = is_random and order.ranks > 1 and not loader._is_sharded
        seed = broadcast_object_list([order.seed])[0] if needs_common_seed else order.seed
        leaves_out_filler = order.last_batch == "keep" and not loader.batch_sampler.even_batches
        if (seed, leaves_out_filler) != (order.seed, order.leaves_out_filler):
            loader._use(order._replace(seed=seed, leaves_out_filler=leaves_out_filler))

    def tracked(self, epoch: Epoch) -> Iterator[Any]:
        """The epoch's batches on the device, while Accelerate is told where the epoch ends."""
        tracker = _tracker_class()()
        tracker.begin()
        try:
            for batch in epoch:
                if isinstance(place := epoch._prefetcher.reached, Place):
                    tracker.remainder = place.remainder
                if epoch._is_used_up():
                    tracker.end_of_dataloader, tracker.remainder = True, _remainder(epoch)
                yield self._moved(batch)
        finally:
            tracker.end()

    def _moved(self, batch: Any) -> Any:
        from accelerate.utils import send_to_device

        if self._device is None:
            return batch
        moved = send_to_device(batch, self._device, non_blocking=self._non_blocking)
        return marked_like(batch, moved) if marks_of(batch) else moved


def _remainder(epoch: Epoch) -> int:
    """What `gather_for_metrics` keeps of the last step, or 0 for all of it."""
    order, prefetcher = epoch._loader._order, epoch._prefetcher
    if isinstance(order, OwnOrder):
        return order.remainder(prefetcher.epoch, prefetcher.start)
    if isinstance(order.source, _Share):
        return order.source.remainder()
    return (
        len(order.source) % order.batch_size
        if order.batch_size and order.last_batch == "pad"
        else 0
    )
