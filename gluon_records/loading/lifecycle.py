"""Starting a DataLoader's workers, keeping them busy, and ending them."""

from __future__ import annotations

import weakref
from functools import partial
from typing import Any, Callable

from ..base.caching import UnpickledCache, cached_property
from ..base.frameworks import Destination
from ..base.interrupts import HeldInterrupts, rescue_interrupts
from ..base.types import one_of, whole_number
from ..engine.batch import Batch
from ..engine.route import Route
from .batch_transform import transformed
from .buffers import BufferPool
from .delivery import pinned
from .executors.inline import InlineExecutor
from .executors.interface import Executor, PrefetchPolicy, WorkerOptions
from .executors.processes import ProcessExecutor
from .executors.relay import RelayExecutor
from .executors.scale import Scale
from .executors.threads import ThreadExecutor
from .executors.worker_threads import ends_within
from .order import Order, OwnOrder
from .prefetcher import Prefetcher, timed_out
from .progress import Progress

_PREFETCH = 3


class WorkerLifecycle:
    """The base of the DataLoader, which says what is to be loaded in these attributes."""

    _route: Route
    _order: Order
    _progress: Progress
    _destination: Destination | None
    _seeded: bool  # whether the frameworks' generators are to be seeded in the calling process
    _batch_transform: Callable[[Any], Any] | None = None
    _in_order = True
    _length: int | None = None  # of the dataset, when workers were last started

    def _set_up_workers(
        self,
        num_workers: int,
        thread_pool: bool | None,
        prefetch: int | None,
        timeout: float | None,
        persistent_workers: bool | None,
        auto_reload: bool,
    ) -> None:
        """Checks the DataLoader's arguments of these names. Nothing is started yet."""
        self._workers = whole_number("num_workers", max(num_workers, 0), 0)
        self._threaded = self._route.builtin if thread_pool is None else thread_pool
        self._prefetch_is_default = prefetch is None
        if prefetch is None:
            # Threads can share a batch. A process needs one of its own.
            prefetch = _PREFETCH if self._threaded else self._workers + _PREFETCH - 1
        self._prefetch = whole_number("prefetch", max(prefetch, 0), 0) * (self._workers > 0)
        if timeout is not None and not timeout > 0:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
        self._timeout = timeout
        self._persistent = one_of("persistent_workers", persistent_workers, (None, True, False))
        self._has_processes = self._workers > 0 and not self._threaded
        restarts_always = self._has_processes and self._persistent is False
        self._auto_reload = auto_reload and not restarts_always
        self._executor: Executor | None = None  # that all epochs share, unless workers restart
        self._ahead: Prefetcher | None = None
        self._buffers = self._new_buffers()

    @property
    def _restarts(self) -> bool:
        """Whether each iterator has worker processes of its own, which end with it."""
        return self._has_processes and not (self._persistent or self._auto_reload)

    @cached_property
    def _started(self) -> dict[int, weakref.ref[Executor]]:
        """The executors that may be running, by their ids."""
        return UnpickledCache()

    def _worker_options(self) -> WorkerOptions:
        return WorkerOptions()

    def _new_buffers(self) -> BufferPool:
        return BufferPool(most_idle=2 * max(self._prefetch, _PREFETCH) + 4)

    def _new_executor(self) -> Executor:
        if self._workers == 0:
            return InlineExecutor(self._route, self._buffers, self._seeded)
        pool = self._route, self._workers, self._buffers
        executor: Executor = (
            ThreadExecutor(*pool)
            if self._threaded
            else ProcessExecutor(*pool, self._worker_options())
        )
        if self._route.leaves_jpegs:  # its batches are finished in the consuming thread
            return executor
        if self._batch_transform is not None:
            transform = partial(transformed, self._route, self._batch_transform)
            executor = RelayExecutor(executor, transform, 1, self._route.framework.worker_setup())
        pin = self._destination and self._destination.pinner()
        if not pin:
            return executor
        pinners = Scale.of(self._workers).pinners
        return RelayExecutor(executor, partial(pinned, self._route, pin), pinners)

    def _start_executor(self) -> Executor:
        executor = self._new_executor()
        for key, reference in self._started.copy().items():
            if reference() is None:
                self._started.pop(key, None)
        self._started[id(executor)] = weakref.ref(executor)
        self._length = len(self._route.pipeline)
        try:
            executor.start()
        except BaseException:
            executor.close()
            raise
        return executor

    def _executor_of(self, prefetcher: Prefetcher) -> Executor | None:
        return prefetcher.executor if self._restarts else self._executor

    def _live_executor(self, prefetcher: Prefetcher) -> Executor:
        """The executor for that epoch's batches, which is started if need be."""
        executor = self._executor_of(prefetcher)
        if executor is None or not executor.usable:
            executor = self._start_executor()
            self._executor = None if self._restarts else executor
        return executor

    def _end_workers(self) -> None:
        with HeldInterrupts():
            for reference in self._started.copy().values():
                if executor := reference():
                    executor.close()
            self._executor = None

    def _end_stale_workers(self) -> None:
        """Call it before an epoch. What was made for a dataset of another length is of no use."""
        rescue_interrupts()  # the program may have replaced the hook
        is_kept = self._executor is not None or self._ahead is not None
        if is_kept and self._length != len(self._route.pipeline):
            if self._has_processes and not self._restarts:
                self._end_workers()
            self._length = len(self._route.pipeline)
            if isinstance(self._order, OwnOrder):
                self._ahead = None
            elif self._ahead and self._restarts:  # a sampler's batches are not drawn again
                self._ahead.release_executor()

    def _prefetcher(self, epoch: int) -> Prefetcher:
        start = self._progress.position if epoch == self._progress.epoch else None
        ahead = self._ahead
        if ahead and (ahead.epoch, ahead.start) == (epoch, start) and not ahead.interrupted:
            return ahead
        return Prefetcher(self._order, epoch, start)

    def _policy(self, prefetcher: Prefetcher, executor: Executor) -> PrefetchPolicy:
        if self._prefetch and prefetcher.is_order_known:
            return executor.policy
        return (
            executor.policy.for_unknown_order() if self._prefetch_is_default else PrefetchPolicy()
        )

    def _look_ahead(self, epoch: int, depth: int) -> None:
        self._ahead = self._prefetcher(epoch)
        executor = self._live_executor(self._ahead)
        self._ahead.fill(executor, depth, self._policy(self._ahead, executor))

    def _reload(self) -> None:
        if not (self._auto_reload and self._workers):
            return
        self._end_stale_workers()
        threads_run_users_code = self._threaded and not self._route.builtin
        threads_run_users_code |= self._batch_transform is not None
        if threads_run_users_code and not self._persistent:
            # Threads see a change at once, so it would reach only part of the epoch. The records
            # are read ahead, and the user's code waits for the loop.
            self._ahead = self._prefetcher(self._progress.epoch)
            policy = PrefetchPolicy(ahead=self._prefetch)
            self._ahead.fill(self._live_executor(self._ahead), 0, policy)
        else:
            self._look_ahead(self._progress.epoch, self._prefetch)

    def _top_up(
        self, prefetcher: Prefetcher, executor: Executor, newest: bool, least: int = 0
    ) -> None:
        policy = self._policy(prefetcher, executor)
        depth = self._prefetch
        if self._prefetch_is_default:
            depth = (policy.depth or depth) + policy.extra
        room = prefetcher.fill(executor, max(depth, least), policy)
        is_near_end = room > least or (prefetcher.all_scheduled and policy.ahead)
        if is_near_end and newest and self._runs_on:
            self._look_ahead(prefetcher.epoch + 1, max(room - least, 0))

    @property
    def _runs_on(self) -> bool:
        """Whether the next epoch starts early. The user's sampler or code may change before it."""
        is_builtin = self._route.builtin and self._batch_transform is None
        return isinstance(self._order, OwnOrder) and is_builtin and not self._restarts

    def _make(self, prefetcher: Prefetcher, newest: bool) -> Batch | None:
        """The epoch's next batch, or None after the last."""
        executor = self._executor_of(prefetcher)
        if not (executor and prefetcher.has_started_on(executor) and executor.usable):
            executor = self._start_on(prefetcher, newest)
        made = prefetcher.take(self._timeout, self._in_order)
        if executor:
            self._top_up(prefetcher, executor, newest)
        if prefetcher.drained:
            if self._restarts:
                prefetcher.release_executor()
            if made:  # the whole epoch may have been read before it began
                self._check_unchanged()
        return made

    def _start_on(self, prefetcher: Prefetcher, newest: bool) -> Executor | None:
        """Have the epoch's next batch under way, and return its executor; or None at its end."""
        if prefetcher.drained:
            return None
        executor = self._live_executor(prefetcher)
        self._top_up(prefetcher, executor, newest, least=1)
        return executor

    def _check_unchanged(self) -> None:
        """A file's status can hang as its reads do."""
        pipeline = self._route.pipeline
        if not (self._workers and self._timeout and pipeline.stored_sources()):
            pipeline.check_unchanged()
        elif not ends_within(self._timeout, pipeline.check_unchanged):
            raise timed_out(self._timeout)
