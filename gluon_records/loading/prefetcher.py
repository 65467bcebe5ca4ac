"""Keeping an executor a few batches ahead of the consumer."""

from __future__ import annotations

import multiprocessing
import time
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from ..engine.batch import Batch
from .executors.interface import Executor, Job, PrefetchPolicy, WorkerError
from .order import Order, OwnOrder, Task

_WATCH_SECONDS, _POLL_SECONDS = 0.1, 0.002


class BatchTimeout(TimeoutError, multiprocessing.TimeoutError):
    """Both kinds, since Gluon raises the second."""


def timed_out(timeout: float | None) -> BatchTimeout:
    return BatchTimeout(
        f"No batch came within timeout={timeout} seconds.\nA transform or the disk is stuck or "
        "slow. Raise timeout, or find the place with num_workers=0."
    )


class Prefetcher:
    """One epoch's batches, in order. Dropping it drops those that are under way."""

    def __init__(self, order: Order, epoch: int, start: int | None) -> None:
        self._order, self.epoch, self.start = order, epoch, start
        self.is_order_known = order.is_known_in_advance
        self.reached = start  # all batches before this position are out
        self._leads_to: dict[int | None, int | None] = {}  # past batches that overtook this one
        self._sampling = 0.0
        self._tasks: Iterator[Task] | None = order.tasks(epoch, start)
        self._sampler_error: Exception | None = None
        self._scheduled: deque[Job] = deque()
        self._pending: deque[Job] = deque()  # started
        self._executor: Executor | None = None
        self.interrupted = False  # while tasks were being moved, so that some may be lost

    def _start_over(self) -> None:
        if not isinstance(self._order, OwnOrder):
            raise RuntimeError("The sampler was interrupted. Iterate over the loader anew.")
        self._tasks = self._order.tasks(self.epoch, self.reached)
        self._leads_to.clear()
        self._pending, self._scheduled = deque(), deque()

    def _pull(self, count: int) -> list[Task]:
        """A sampler's error is held back until the batches before it are out."""
        tasks: list[Task] = []
        start = time.perf_counter()
        try:
            tasks.extend(islice(self._tasks or (), count))
        except Exception as error:
            self._sampler_error = error
        self._sampling += time.perf_counter() - start
        if len(tasks) < count:
            self._tasks = None
        return tasks

    def sampling_seconds(self) -> float:
        """Since this was last called."""
        seconds, self._sampling = self._sampling, 0.0
        return seconds

    @property
    def all_scheduled(self) -> bool:
        return self._tasks is None

    @property
    def drained(self) -> bool:
        waiting = self._pending or self._scheduled or self._sampler_error or self.interrupted
        return not waiting and self._tasks is None

    @property
    def executor(self) -> Executor | None:
        """The one that was last given its batches."""
        return self._executor

    def release_executor(self) -> None:
        """End an executor that served this epoch alone."""
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.close(gently=True)

    def has_started_on(self, executor: Executor) -> bool:
        return executor is self._executor and bool(self._pending) and not self.interrupted

    def _schedule(self, executor: Executor, least: int, group: int) -> bool:
        while len(self._scheduled) < least and not self.all_scheduled:
            tasks = self._pull(group)
            self._scheduled.extend(executor.schedule(tasks) if tasks else ())
        return bool(self._scheduled)

    def fill(self, executor: Executor, depth: int, policy: PrefetchPolicy) -> int:
        """Have up to `depth` batches under way, and return how many fewer there are."""
        if self.interrupted:
            self._start_over()
        self.interrupted = True
        if executor is not self._executor:
            # The old executor was closed, lost a worker, or belongs to the process before a fork.
            tasks = [job.task for job in (*self._pending, *self._scheduled)]
            self._tasks = chain(tasks, self._tasks or ()) if tasks else self._tasks
            self._pending, self._scheduled, self._executor = deque(), deque(), executor
        pending, scheduled = self._pending, self._scheduled
        while len(pending) < depth and (scheduled or self._schedule(executor, 1, policy.group)):
            pending.append(job := scheduled.popleft())
            job.start()
        if len(scheduled) < policy.ahead and self._tasks is not None:
            self._schedule(executor, policy.ahead, policy.group)
        self.interrupted = False
        return depth - len(self._pending)

    def take(self, timeout: float | None, in_order: bool = True) -> Batch | None:
        """The next batch, or None after the last. An error in a batch uses that batch up."""
        if not self._pending or self._executor is None:
            error, self._sampler_error = self._sampler_error, None
            if error:
                raise error
            return None
        pending, executor = self._pending, self._executor
        try:
            executor.check()
            at = 0 if _has_ended(pending[0], executor, 0) else self._await(timeout, in_order)
        except (WorkerError, BatchTimeout):
            executor.close()
            raise
        job = pending[at]
        reached = self._leads_to.pop(job.task.reached, job.task.reached)
        if at:
            self._leads_to[pending[at - 1].task.reached] = reached
        else:
            self.reached = reached
        del pending[at]
        return job.result()

    def _await(self, timeout: float | None, in_order: bool) -> int:
        """The place of a batch that has ended. Only the first is waited for."""
        executor, jobs = self._executor, list(islice(self._pending, 1 if in_order else None))
        assert executor
        pause = _WATCH_SECONDS if in_order else _POLL_SECONDS
        deadline = time.monotonic() + (timeout or float("inf"))
        while True:
            seconds = max(min(pause, deadline - time.monotonic()), 0)
            for at, job in enumerate(jobs):
                if _has_ended(job, executor, 0 if at else seconds):
                    return at
            if not executor.usable:
                raise WorkerError("The DataLoader was closed while a batch was awaited")
            executor.check()
            if time.monotonic() >= deadline:
                raise timed_out(timeout)


def _has_ended(job: Job, executor: Executor, seconds: float) -> bool:
    try:
        return job.wait(seconds)
    except WorkerError:
        executor.check(patience=0.5)  # which says how the worker died
        raise
