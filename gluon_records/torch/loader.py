"""Our DataLoader as PyTorch's."""

from __future__ import annotations

import copy
import multiprocessing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Callable

import torch

from ..base.docstrings import adapted
from ..base.rng import digest
from ..base.types import whole_number
from ..datasets.dataset import Dataset
from ..engine.batch import Batch
from ..engine.pipeline import Pipeline
from ..loading import loader
from ..loading.executors.interface import WorkerOptions
from ..loading.executors.processes import start_method
from ..loading.marks import can_be_marked, has_room_for_marks
from ..loading.order import Order, OwnOrder, SamplerOrder, choose_order
from ..loading.stats import Meter
from ..sources.user_dataset import UserDataset
from ..transforms.mixup import Mixup
from . import datasets, trainers, with_accelerate, with_lightning
from .bucket_batches import BucketBatches, batch_sampler_type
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


def _takes_marks(made: Batch) -> bool:
    return can_be_marked(made.value) or (made.is_transformed and has_room_for_marks(made.value))


def _add_hooks() -> None:
    """Called wherever a trainer first meets a loader, since it may be imported at any time."""
    with_lightning.add_hooks()
    with_accelerate.add_hooks()


class DataLoader(loader.DataLoader, torch.utils.data.DataLoader):  # type: ignore[misc]
    __doc__ = adapted(
        loader.DataLoader,
        "It is a `torch.utils.data.DataLoader`, which Lightning and Accelerate shard. Batches\n"
        "hold tensors, which use the decoded memory itself. `timeout=0` means no limit.",
        drop_last='PyTorch\'s name for `last_batch="discard"`.',
        collate_fn="PyTorch's name for `batchify_fn`.",
        prefetch_factor="How many batches to make ahead for each worker, in place of `prefetch`.",
        worker_init_fn="Called with its number in each worker process, as that starts. Threads\n"
        "        cannot call it, so it brings processes.",
        generator="A `torch.Generator` that `seed` is drawn from, unless that is given.",
        multiprocessing_context="How worker processes start, as a name or a context.",
        pin_memory_device='The GPU that `pin_memory` pins for, such as "cuda:1".',
        in_order="If false, a batch that is ready may overtake a slow one.",
    )

    _FIXED = loader.DataLoader._FIXED | {"drop_last"}
    _ASSIGNABLE = loader.DataLoader._ASSIGNABLE | {
        *("prefetch_factor", "worker_init_fn", "generator"),
        *("multiprocessing_context", "pin_memory_device", "in_order"),
    }

    _framework = _FRAMEWORK
    _worker_init_fn: Callable[[int], Any] | None = None
    _context: Any = None
    _listener: Any = None
    _recorder: Any = None
    _is_sharded = False
    _stock_batches: Any = None  # the BatchSampler that we show, which a script may edit
    _followed: tuple[Any, ...] = ()  # its size, `drop_last` and sampler, as the order has them
    _acceleration: with_accelerate.Acceleration | None = None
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
        ragged: str | None = None,
        pad_multiple: int = 1,
        batch_transform: Callable[[Any], Any] | None = None,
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
        notes_positions = order.batch_sampler is None and type(batch_sampler) is not BucketBatches
        self._recorder = batch_sampler if notes_positions else None

        self._is_sharded = order.shard is not None
        self._settings = {
            "prefetch_factor": prefetch_factor,
            "worker_init_fn": worker_init_fn,
            "multiprocessing_context": multiprocessing_context,
            "pin_memory_device": pin_memory_device,
            "in_order": in_order,
        }
        subclass_attributes = {name: vars(self)[name] for name in attributes.keys() & vars(self)}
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
            timeout=timeout,
            auto_reload=auto_reload,
            on_error=on_error,
            max_skipped=max_skipped,
            device=device,
            persistent_workers=persistent_workers,
            mix=mix,
            ragged=ragged,
            pad_multiple=pad_multiple,
            batch_transform=batch_transform,
        )

        attributes.update(self._stock_samplers(sampler, batch_sampler, has_common_seed))
        attributes.update(
            batch_size=order.batch_size,
            drop_last=order.last_batch == "discard",
            num_workers=self._workers,
            collate_fn=batchify_fn or trainers.OwnCollation(self._route),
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
        for name in attributes:
            self.__dict__.pop(name, None)
        self.__dict__.update(subclass_attributes)
        self._show(attributes)
        _add_hooks()

    def _configure(self, settings: Mapping[str, Any]) -> None:
        workers, prefetch = settings["num_workers"], settings["prefetch"]
        workers = self._default_workers if workers is None else workers
        if settings["prefetch_factor"] is not None:
            ahead = whole_number("prefetch_factor", settings["prefetch_factor"], 1) * workers
            prefetch = _either("prefetch_factor", ahead, "prefetch", prefetch)

        self._worker_init_fn, thread_pool = settings["worker_init_fn"], settings["thread_pool"]
        # Seeds are not worth processes: the loader seeds every batch itself.
        if self._worker_init_fn and not with_lightning.only_seeds(self._worker_init_fn):
            if thread_pool and workers > 0:
                raise ValueError(
                    "worker_init_fn prepares a worker process, and thread_pool=True starts none. "
                    "Leave out thread_pool; or leave out worker_init_fn, and call it yourself."
                )
            thread_pool = False
        self._context = _context(settings["multiprocessing_context"])
        self._in_order = bool(settings["in_order"])

        timeout = settings["timeout"] or None
        super()._configure(
            {**settings, "prefetch": prefetch, "thread_pool": thread_pool, "timeout": timeout}
        )
        if settings["pin_memory_device"] and isinstance(self._destination, Device):
            self._destination.pin_for = torch.device(settings["pin_memory_device"]).index

    def _changes_by(self, name: str, value: Any) -> dict[str, Any]:
        changes = super()._changes_by(name, value)
        if isinstance(value, trainers.OwnCollation):
            changes["batchify_fn"] = None
        elif name in ("prefetch", "prefetch_factor"):  # the later of the two counts
            changes = {"prefetch": None, "prefetch_factor": None, **changes}
        elif name == "generator" and value is not None:
            changes["seed"] = drawn_seed(value)
        return changes

    def _stock_samplers(
        self, sampler: Any, batch_sampler: Any, common_seed: bool
    ) -> dict[str, Any]:
        order, progress = self._order, self._progress
        if isinstance(order, OwnOrder):
            is_share = self._is_sharded or order.ranks > 1
            sampler = trainers.view_of(order, progress, self._dataset, is_share)
            sampler.has_common_seed, self._listener = common_seed, sampler
        elif batch_sampler is None:
            self._listener = trainers.SamplerProxy(order, progress, sampler)
        else:
            self._listener = sampler = trainers.Positions(order, progress)
        self._stock_batches = None
        if batch_sampler is None:
            self._followed = order.batch_size, order.last_batch == "discard", self._listener
            batch_sampler = batch_sampler_type(order)(self._listener, *self._followed[:2])
            self._stock_batches = batch_sampler
        return {"sampler": sampler, "batch_sampler": batch_sampler}

    @property
    def batch_sampler(self) -> Any:
        """The one that was given, or else a `BatchSampler` that yields this rank's batches."""
        if "batch_sampler" not in vars(self):
            raise AttributeError("batch_sampler")
        batch_sampler = vars(self)["batch_sampler"]
        if "_progress" in vars(self):  # a trainer reads this before it builds a loader from ours
            _add_hooks()
            self._follow_shard(can_wait=True)
            with_accelerate.note_owner(batch_sampler, self)
        return batch_sampler

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this just before it prepares the loader."""
        _add_hooks()
        return self._acceleration is not None

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        """Accelerate sets it on the loader that it has prepared."""

    def __iter__(self) -> Any:
        """Start the next epoch, or go on with the one that `load_state_dict` chose."""
        _add_hooks()
        if self._acceleration:
            self._follow_settings()
            self._acceleration.agree_on_order(self)
        epoch = super().__iter__()
        if self._recorder is not None:  # it notes each batch's positions as they pass through it
            self._recorder.sampler.follow(self._progress)
            list(self._recorder)
        return self._acceleration.tracked(epoch) if self._acceleration else epoch

    def _deliver(self, made: Batch) -> Any:
        if self._acceleration and not _takes_marks(made):
            # gather_for_metrics drops the filler, so it needs no mark.
            made.task = made.task._replace(pad=0, epoch_has_filler=False)
        return super()._deliver(made)

    def _copy(self, order: Order) -> DataLoader:
        """A loader with this one's settings and place, and that order."""
        other = copy.copy(self)
        other.__dict__.pop("_started", None)  # its workers are its own
        other._order, other._meter = order, Meter()
        other._progress, other._skips = copy.deepcopy(self._progress), copy.deepcopy(self._skips)
        source = order.source if isinstance(order, SamplerOrder) else None
        sampler, batch_sampler = (source, None) if order.batch_size else (None, source)
        has_common_seed = getattr(self._listener, "has_common_seed", False)
        other.__dict__.update(other._stock_samplers(sampler, batch_sampler, has_common_seed))
        return other

    def _follow_order(self) -> None:
        """PyTorch's loader follows edits to its `.batch_sampler`, and so does this one."""
        super()._follow_order()
        batches, order = self._stock_batches, self._order
        if batches is None:
            return
        size, drops, sampler = batches.batch_size, bool(batches.drop_last), batches.sampler
        has_same_sampler = sampler is self._followed[2]
        if (size, drops) == self._followed[:2] and has_same_sampler:
            return
        last_batch = order.last_batch
        if drops != self._followed[1]:
            last_batch = "discard" if drops else "keep"
        if isinstance(order, OwnOrder) and has_same_sampler:
            size = whole_number("batch_size", size, 1)
            self._use(order._replace(batch_size=size, last_batch=last_batch).check())
        else:
            source = (
                order.source if isinstance(order, SamplerOrder) and has_same_sampler else sampler
            )
            shard = (
                (order.rank, order.ranks)
                if isinstance(order, OwnOrder) and order.ranks > 1
                else None
            )
            arguments = size, False, source, last_batch, None, order.seed, self._route.skip, shard
            self._use(choose_order(order.pipeline, *arguments))
        self._followed = size, drops, sampler

    def _take_apart(self) -> tuple[Pipeline, bool]:
        if datasets.is_ours(self._dataset):
            return datasets.unwrapped(self._dataset), True
        return super()._take_apart()

    def _dataset_revision(self) -> object:
        return datasets.revision(self._dataset) if datasets.is_ours(self._dataset) else None

    def _identified(self) -> Pipeline:
        """PyTorch's wrappers are known by their length alone, as in the states that are stored."""
        is_wrapper = not isinstance(self._dataset, Dataset)
        return Pipeline(UserDataset(self._dataset)) if is_wrapper else self._route.pipeline

    def _use(self, order: Order) -> None:
        super()._use(order)
        if self._listener is not None and type(order) is type(self._listener.order):
            vars(self._listener)["order"] = order

    def _worker_options(self) -> WorkerOptions:
        order, dataset = self._order, self._dataset
        method = start_method(self._context and self._context.get_start_method())
        if method != "fork" and isinstance(dataset, Dataset) and not self._worker_init_fn:
            # A subclass may hold what cannot be pickled, and its pipeline is all that is needed.
            dataset = dataset._view_type(self._route.pipeline)
        rank = order.rank if isinstance(order, OwnOrder) else getattr(order.source, "rank", 0)
        seed = int(digest("workers", order.seed, self.epoch, rank)) >> 2
        return WorkerOptions(
            method, WorkerStart(dataset, self._workers, seed, self._worker_init_fn)
        )
