"""The DataLoader."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Callable, ClassVar, TypeVar

from ..base.cores import default_workers
from ..base.frameworks import NUMPY, Framework
from ..base.types import one_of, whole_number
from ..datasets.dataset import Dataset, pipeline_of
from ..errors import RecordError
from . import state
from .assembly import Assembled, Assembler
from .buffers import BufferPool
from .feed import Feed
from .native_pool import NativePool, suits
from .order import OwnOrder, choose_order
from .processes import ProcessPool
from .skips import Skips, default_budget
from .stats import Meter, Stats
from .threads import Appetite, ThreadPool

_Self = TypeVar("_Self", bound="DataLoader")
_PREFETCH = 3


class DataLoader:
    """Batches of `dataset`, with the arguments of Gluon's DataLoader.

    A batch is the caller's for as long as it, or any view of it, is kept. One `seed` gives the
    same batches at any number of workers, and new ones in each epoch; but with `thread_pool=True`,
    the generators that the user's own code draws from are not seeded.

    last_batch: "keep", "discard", "rollover", or "pad", which fills it and sets `batch.pad`.
    num_workers: by default the usable cores for our datasets, and 0 (the caller) for any other.
    thread_pool: by default threads if all is built in, and processes if the user's Python runs.
    timeout: how many seconds to wait for a batch from the workers.
    auto_reload: start on the first batches now, and on each epoch's as the one before ends.
    seed: by default drawn from `numpy.random`; with `shard`, 0.
    on_error: "raise", or "skip" to put a good sample in the place of each unreadable one.
    max_skipped: more bad records than this end the run. By default 1% of all, and at least 10.
    shard: (rank, world_size), or "auto" to ask the launcher. `batch_size` is for one rank.
    device: where batches are copied to, by the thread that takes them and never by a worker.
    """

    _framework: ClassVar[Framework] = NUMPY

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Iterable[Any] | None = None,
        last_batch: str | None = None,
        batch_sampler: Iterable[Sequence[Any]] | None = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int | None = None,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool | None = None,
        timeout: float | None = 120,
        auto_reload: bool = False,
        *,
        seed: int | None = None,
        on_error: str = "raise",
        max_skipped: int | None = None,
        shard: tuple[int, int] | str | None = None,
        device: Any = None,
    ) -> None:
        self._dataset, self._batch_size = dataset, batch_size
        pipeline = pipeline_of(dataset)
        skip = one_of("on_error", on_error, ("raise", "skip")) == "skip"
        decodes, pin_device = pipeline.decodes_on_device, pin_device_id if pin_memory else None
        self._destination = self._framework.destination(device, pin_device, decodes)
        self._assembler = Assembler(pipeline, self._framework, batchify_fn, skip, decodes)
        self._order = choose_order(
            pipeline, batch_size, shuffle, sampler, last_batch, batch_sampler, seed, skip, shard
        )
        budget = default_budget(len(pipeline)) if max_skipped is None else max_skipped
        self._skips = Skips(whole_number("max_skipped", budget, 0))

        if num_workers is None:
            num_workers = default_workers() if isinstance(dataset, Dataset) else 0
        self._workers = whole_number("num_workers", max(num_workers, 0), 0)
        self._threaded = self._assembler.builtin if thread_pool is None else thread_pool
        self._prefetch_is_default = prefetch is None
        if prefetch is None:
            # Threads can share a batch. A process needs one of its own.
            prefetch = _PREFETCH if self._threaded else self._workers + _PREFETCH - 1
        self._prefetch = whole_number("prefetch", max(prefetch, 0), 0)
        if timeout is not None and not timeout > 0:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
        self._timeout = timeout
        self._auto_reload = auto_reload
        # Seeding MXNet takes milliseconds, too long for the small batches of a table in memory.
        self._seeded = seed is not None or shard is not None or isinstance(dataset, Dataset)

        self._epoch = 0
        self._position: int | None = None  # in that epoch; None at its start
        self._running: object | None = None  # stands for the newest iterator, until it ends
        self._meter = Meter()
        self._pool: ThreadPool | None = None
        self._ahead: Feed | None = None
        self._buffers = self._new_buffers()
        self._reload()

    @property
    def dataset(self) -> Any:
        return self._dataset

    @property
    def batch_size(self) -> int | None:
        return self._batch_size

    @property
    def epoch(self) -> int:
        """The epoch under way, from 0, or else the next. Setting it chooses the next."""
        return self._epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        if epoch != self._epoch or self._running is not None:
            self._move_to(whole_number("epoch", epoch, 0))

    def _move_to(self, epoch: int, position: int | None = None) -> None:
        self._epoch, self._position, self._running = epoch, position, None

    @property
    def skipped(self) -> list[RecordError]:
        """One error for each bad record that has been replaced."""
        return list(self._skips.errors.values())

    def __len__(self) -> int:
        return self._order.steps(self._epoch)

    def __iter__(self) -> Epoch:
        if self._running is not None:
            self._move_to(self._epoch + 1)
        feed, self._ahead, self._running = self._feed(self._epoch), None, object()
        self._meter.pause()
        return Epoch(self, feed, self._running)

    def state_dict(self) -> dict[str, Any]:
        """Where the newest iterator is, as plain data that is the same on every rank."""
        return state.save(self._order, self._epoch, self._position)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next `iter()` go on from there, with that run's seed."""
        self._order, epoch, position = state.restore(self._order, state_dict)
        self._move_to(epoch, position)
        self._ahead = None
        self._reload()

    def stats(self) -> Stats:
        """Speed, waiting and the split of the work so far. Print it for advice."""
        return self._meter.stats(self._assembler.pipeline, self._workers)

    def close(self) -> None:
        """End the workers and free the buffers. Batches stay valid, and iterating starts anew."""
        if self._pool is not None:
            self._pool.close()
        self._pool, self._ahead, self._buffers = None, None, self._new_buffers()
        self._framework.reclaim()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": None, "_ahead": None, "_buffers": self._new_buffers()}

    def _new_buffers(self) -> BufferPool:
        return BufferPool(most_idle=2 * self._prefetch + 4)

    def _live_pool(self) -> ThreadPool:
        if self._pool is None or not self._pool.usable:
            kind = ThreadPool if self._threaded else ProcessPool
            if self._threaded and suits(self._assembler):
                kind = NativePool
            self._pool = kind(self._assembler, self._workers, self._buffers)
        return self._pool

    def _feed(self, epoch: int) -> Feed:
        start = self._position if epoch == self._epoch else None
        ahead = self._ahead
        if ahead and (ahead.epoch, ahead.start) == (epoch, start) and not ahead.interrupted:
            return ahead
        return Feed(self._order, epoch, start)

    def _appetite(self, pool: ThreadPool) -> Appetite:
        """The user's sampler is asked for no more than the batches under way."""
        own = isinstance(self._order, OwnOrder) and self._prefetch > 0
        return pool.appetite() if own else Appetite()

    def _look_ahead(self, epoch: int, depth: int) -> None:
        self._ahead, pool = self._feed(epoch), self._live_pool()
        self._ahead.fill(pool, depth, self._appetite(pool))

    def _reload(self) -> None:
        if self._auto_reload and self._workers:
            self._look_ahead(self._epoch, self._prefetch)

    def _top_up(self, feed: Feed, pool: ThreadPool, newest: bool, least: int = 0) -> None:
        appetite = self._appetite(pool)
        depth = max(self._prefetch, least, appetite.depth * self._prefetch_is_default)
        room = feed.fill(pool, depth, appetite)
        # The user's sampler or code may change between epochs, so only ours runs on.
        if (
            (room > least or (feed.all_booked and appetite.ahead))
            and newest
            and isinstance(self._order, OwnOrder)
            and self._assembler.builtin
        ):
            self._look_ahead(feed.epoch + 1, max(room - least, 0))

    def _make(self, feed: Feed, newest: bool) -> Assembled | None:
        if self._workers == 0:
            task = feed.next_task()
            if task is None:
                return None
            with self._assembler.borrowed_globals(task, frameworks=self._seeded):
                return self._assembler.assemble(task, self._buffers.empty)
        if feed.drained:
            return None
        pool = self._live_pool()
        if not feed.has_started_on(pool):
            self._top_up(feed, pool, newest, least=1)
        made = feed.take(self._timeout)
        self._top_up(feed, pool, newest)
        if made and feed.drained:  # the whole epoch may have been read before it began
            self._assembler.pipeline.check_unchanged()
        return made

    def _next_batch(self, feed: Feed, token: object) -> Any:
        asked, newest = time.perf_counter(), token is self._running
        self._framework.reclaim()
        try:
            made = self._make(feed, newest)
        except StopIteration as error:
            raise RuntimeError("The dataset or a transform raised StopIteration") from error
        if made and self._destination and self._assembler.leaves_jpegs:
            made = self._assembler.decode_at(self._destination, made, self._buffers.empty)
        self._meter.note(asked, made, feed.sampling_seconds())
        if made is None:
            if newest:
                self._move_to(self._epoch + 1)
                self._reload()
            raise StopIteration
        self._skips.note(made.skipped)
        batch = self._assembler.deliver(made, self._destination)
        if newest:
            self._position = made.task.reached
        return batch


class Epoch:
    """One pass over a loader. Several may be open at once, each in one thread at a time."""

    def __init__(self, loader: DataLoader, feed: Feed, token: object) -> None:
        self._loader, self._feed, self._token = loader, feed, token

    def __iter__(self) -> Epoch:
        return self

    def __next__(self) -> Any:
        return self._loader._next_batch(self._feed, self._token)
