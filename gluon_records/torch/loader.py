"""Our DataLoader as PyTorch's."""

from __future__ import annotations

import multiprocessing
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Callable

import torch
from torch.utils.data import BatchSampler

from ..base.cores import default_workers
from ..base.docstrings import adapted
from ..base.rng import digest
from ..base.types import whole_number
from ..datasets.dataset import Dataset
from ..datasets.pipeline import Pipeline
from ..loading import loader
from ..loading.executors.interface import WorkerOptions
from ..loading.executors.processes import start_method
from ..loading.order import Order, OwnOrder
from ..transforms.mixup import Mixup
from . import datasets, trainers
from .device import Device
from .framework import _FRAMEWORK, drawn_seed
from .workers import WorkerStart


def _either(alias: str, value: Any, name: str, own_value: Any) -> Any:
    if value is not None and own_value not in (None, value):
        raise ValueError(f"{alias} and {name} mean the same; give only one of them")
    return own_value if value is None else value


def _context(given: Any) -> Any:
    methods = multiprocessing.get_all_start_methods()
    if given is None or isinstance(given, multiprocessing.context.BaseContext):
        return given
    if given not in methods:
        raise ValueError(
            f"multiprocessing_context must be a context or one of {methods}, not {given!r}"
        )
    return multiprocessing.get_context(given)


class _PrivateState:
    def __setattr__(self, name: str, value: Any) -> None:
        """Lightning repeats on a rebuilt loader the assignments that reach PyTorch's class."""
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)


class DataLoader(_PrivateState, loader.DataLoader, torch.utils.data.DataLoader):  # type: ignore[misc]
    __doc__ = adapted(
        loader.DataLoader,
        "It is a `torch.utils.data.DataLoader`, which Lightning and Accelerate shard. Batches\n"
        "hold tensors, which use the decoded memory itself. `timeout=0` means no limit.",
        drop_last='PyTorch\'s name for `last_batch="discard"`.',
        collate_fn="PyTorch's name for `batchify_fn`.",
        prefetch_factor="How many batches to make ahead for each worker, in place of `prefetch`.",
        worker_init_fn="Called with its number in each worker process, as that starts.",
        generator="A `torch.Generator` that `seed` is drawn from, unless that is given.",
        multiprocessing_context="How worker processes start, as a name or a context.",
        pin_memory_device='The GPU that `pin_memory` pins for, such as "cuda:1".',
        in_order="If false, a batch that is ready may overtake a slow one.",
    )

    _framework = _FRAMEWORK
    _worker_init_fn: Callable[[int], Any] | None = None
    _context: Any = None
    _listener: Any = None
    _recorder: Any = None
    _is_sharded = False
    _lost_in_stock: Sequence[str] = ()
    multiprocessing_context: Any = None  # in the place of PyTorch's property

    @trainers.rebuildable
    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = False,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Sequence[Any]] | None = None,
        num_workers: int | None = None,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float | None = 120,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Any = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool | None = None,
        pin_memory_device: str = "",
        in_order: bool = True,
        last_batch: str | None = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool | None = None,
        auto_reload: bool = False,
        seed: int | None = None,
        on_error: str = "raise",
        max_skipped: int | None = None,
        shard: tuple[int, int] | str | None = None,
        device: Any = None,
        mix: Mixup | None = None,
    ) -> None:
        # Lightning rebuilds a loader from the attributes that are named as its arguments are.
        attributes = {name: value for name, value in locals().items() if name[0] != "_"}
        del attributes["self"]
        if isinstance(batch_sampler, str):
            raise TypeError(
                f"The fifth argument is batch_sampler, as in PyTorch. Write "
                f"last_batch={batch_sampler!r}, and name the arguments that follow it too."
            )
        if isinstance(collate_fn, trainers.OwnCollation):
            collate_fn = None
        batchify_fn = _either("collate_fn", collate_fn, "batchify_fn", batchify_fn)
        last_batch = _either(
            "drop_last", "discard" if drop_last else None, "last_batch", last_batch
        )
        has_common_seed = seed is not None
        if seed is None and generator is not None:
            seed = drawn_seed(generator)

        order = trainers.OrderArguments(
            batch_size, bool(shuffle), sampler, last_batch, batch_sampler, seed, shard
        )
        order = order.reclaimed(dataset)
        self._recorder = batch_sampler if order.batch_sampler is None else None

        if num_workers is None:
            num_workers = default_workers() if datasets.is_ours(dataset) else 0
        if prefetch_factor is not None:
            ahead = whole_number("prefetch_factor", prefetch_factor, 1) * num_workers
            prefetch = _either("prefetch_factor", ahead, "prefetch", prefetch)
        if worker_init_fn is not None and thread_pool and num_workers > 0:
            warnings.warn("worker_init_fn is not called with thread_pool=True", stacklevel=3)
        elif worker_init_fn is not None:
            thread_pool = False
        self._worker_init_fn, self._context = worker_init_fn, _context(multiprocessing_context)
        self._in_order = bool(in_order)
        loader.DataLoader.__init__(
            self,
            dataset,
            **order._asdict(),
            batchify_fn=batchify_fn,
            num_workers=num_workers,
            pin_memory=pin_memory,
            pin_device_id=pin_device_id,
            prefetch=prefetch,
            thread_pool=thread_pool,
            timeout=timeout or None,
            on_error=on_error,
            max_skipped=max_skipped,
            device=device,
            persistent_workers=persistent_workers,
            mix=mix,
        )
        if pin_memory_device and isinstance(self._destination, Device):
            self._destination.pin_for = torch.device(pin_memory_device).index

        self._is_sharded = order.shard is not None
        self._lost_in_stock = trainers.lost_in_stock_loader(attributes)
        attributes.update(self._stock_samplers(sampler, batch_sampler, has_common_seed))
        attributes.update(
            batch_size=order.batch_size,
            drop_last=order.last_batch == "discard",
            num_workers=self._workers,
            collate_fn=batchify_fn or trainers.OwnCollation(self._builder),
            timeout=timeout or 0,
            multiprocessing_context=self._context,
        )
        if not self._workers:  # where PyTorch's loader refuses these
            attributes.update(
                timeout=0,
                prefetch_factor=None,
                persistent_workers=False,
                multiprocessing_context=None,
            )
        for name, value in attributes.items():
            if getattr(type(self), name, None) is getattr(DataLoader, name, None):
                self.__dict__.setdefault(name, value)  # unless a subclass uses the name
        self._auto_reload = auto_reload and not self._restarts_always
        self._reload()

    def _stock_samplers(
        self, sampler: Any, batch_sampler: Any, common_seed: bool
    ) -> dict[str, Any]:
        order, progress = self._order, self._progress
        if isinstance(order, OwnOrder):
            sampler = trainers.view_of(order, progress, self._dataset, self._is_sharded)
            sampler.has_common_seed, self._listener = common_seed, sampler
        elif batch_sampler is None:
            self._listener = trainers.SamplerProxy(order, progress, sampler)
        else:
            self._listener = sampler = trainers.Positions(order, progress)
        if batch_sampler is None:
            size = whole_number("batch_size", self._batch_size, 1)
            batch_sampler = BatchSampler(self._listener, size, order.last_batch == "discard")
        return {"sampler": sampler, "batch_sampler": batch_sampler}

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this, and unless it is true, builds a stock loader that it shards."""
        if self._lost_in_stock and not self._is_sharded:
            warnings.warn(
                f"Accelerate replaces this loader with PyTorch's own, in which these have no "
                f"effect: {', '.join(self._lost_in_stock)}. To keep this loader, give it "
                "shard='auto' and device=accelerator.device.",
                stacklevel=2,
            )
        return self._is_sharded

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        """Accelerate sets it on the loader that it has kept."""

    def __iter__(self) -> loader.Epoch:
        """Start the next epoch, or go on with the one that `load_state_dict` chose."""
        epoch = super().__iter__()
        if self._recorder is not None:  # it notes each batch's positions as they pass through it
            self._recorder.sampler.follow(self._progress)
            list(self._recorder)
        return epoch

    def _take_apart(self) -> tuple[Pipeline, bool]:
        if datasets.is_ours(self._dataset):
            return datasets.unwrapped(self._dataset), True
        return super()._take_apart()

    def _dataset_revision(self) -> object:
        return datasets.revision(self._dataset) if datasets.is_ours(self._dataset) else None

    def _identified(self) -> Pipeline:
        """PyTorch's wrappers are known by their length alone, as in the states that are stored."""
        is_wrapper = not isinstance(self._dataset, Dataset)
        return Pipeline(self._dataset) if is_wrapper else self._builder.pipeline

    def _use(self, order: Order) -> None:
        super()._use(order)
        if self._listener is not None:
            vars(self._listener)["order"] = order

    def _worker_options(self) -> WorkerOptions:
        order, dataset = self._order, self._dataset
        method = start_method(self._context and self._context.get_start_method())
        if method != "fork" and isinstance(dataset, Dataset) and not self._worker_init_fn:
            # A subclass may hold what cannot be pickled, and its pipeline is all that is needed.
            dataset = dataset._view_type(self._builder.pipeline)
        rank = order.rank if isinstance(order, OwnOrder) else getattr(order.source, "rank", 0)
        seed = int(digest("workers", order.seed, self.epoch, rank)) >> 2
        return WorkerOptions(
            method, WorkerStart(dataset, self._workers, seed, self._worker_init_fn)
        )
