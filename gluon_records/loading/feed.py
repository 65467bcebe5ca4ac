"""Keeping a pool a few batches ahead of the consumer."""

from __future__ import annotations

import multiprocessing
import time
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from ..base.clock import Clock
from .assembly import Assembled
from .order import Task
from .threads import Job, ThreadPool, WorkerError

_WATCH_SECONDS = 0.1


class BatchTimeout(TimeoutError, multiprocessing.TimeoutError):
    """Both kinds, since Gluon raises the second."""


class Feed:
    """One epoch's batches, in order. Dropping it drops those that are under way."""

    def __init__(self, epoch: int, tasks: Iterator[Task], start: int | None, known: bool) -> None:
        """If the order is `known`, its tasks can be asked for long before they start."""
        self.epoch, self.start, self._known = epoch, start, known
        self._clock = Clock()
        self._tasks: Iterator[Task] | None = tasks
        self._sampler_error: Exception | None = None
        self._booked: deque[Job] = deque()
        self._pending: deque[Job] = deque()  # started
        self._pool: ThreadPool | None = None

    def _pull(self, count: int) -> list[Task]:
        """A sampler's error is held back until the batches before it are out."""
        tasks: list[Task] = []
        try:
            self._clock.timed("sampler", tasks.extend, islice(self._tasks or (), count))
        except Exception as error:
            self._sampler_error = error
        if len(tasks) < count:
            self._tasks = None
        return tasks

    def next_task(self) -> Task | None:
        """For a loader without a pool."""
        tasks = self._pull(1)
        if not tasks and self._sampler_error:
            error, self._sampler_error = self._sampler_error, None
            raise error
        return tasks[0] if tasks else None

    def sampling_seconds(self) -> dict[str, float]:
        """Since this was last called."""
        clock, self._clock = self._clock, Clock()
        return clock.seconds()

    @property
    def all_booked(self) -> bool:
        return self._tasks is None

    @property
    def drained(self) -> bool:
        return self.all_booked and not (self._booked or self._pending or self._sampler_error)

    def has_started_on(self, pool: ThreadPool) -> bool:
        return pool is self._pool and bool(self._pending)

    def _book(self, pool: ThreadPool, least: int) -> bool:
        while len(self._booked) < least and not self.all_booked:
            tasks = self._pull(pool.group_size if self._known else 1)
            self._booked.extend(pool.book(tasks) if tasks else ())
        return bool(self._booked)

    def fill(self, pool: ThreadPool, depth: int) -> int:
        """Have up to `depth` batches under way, and return how many fewer there are."""
        if pool is not self._pool:
            # The old pool was closed, lost a worker, or belongs to the process before a fork.
            tasks = [job.task for job in (*self._pending, *self._booked)]
            self._tasks = chain(tasks, self._tasks or ()) if tasks else self._tasks
            self._pending, self._booked, self._pool = deque(), deque(), pool
        while len(self._pending) < depth and self._book(pool, 1):
            self._booked[0].start()
            self._pending.append(self._booked.popleft())
        self._book(pool, pool.horizon if self._known else 0)
        return depth - len(self._pending)

    def take(self, timeout: float | None) -> Assembled | None:
        """The next batch, or None after the last. An error in a batch uses that batch up."""
        if not self._pending or self._pool is None:
            self.next_task()  # raises what the sampler did
            return None
        pool, job = self._pool, self._pending[0]
        deadline = time.monotonic() + (timeout or float("inf"))
        try:
            pool.check()
            while not _ended(job, pool, min(_WATCH_SECONDS, max(0, deadline - time.monotonic()))):
                if not pool.usable:
                    raise WorkerError("The DataLoader was closed while a batch was awaited")
                pool.check()
                if time.monotonic() >= deadline:
                    raise BatchTimeout(
                        f"No batch came within timeout={timeout} seconds.\nA transform or the disk "
                        "is stuck or slow. Raise timeout, or find the place with num_workers=0."
                    )
        except (WorkerError, BatchTimeout):
            pool.close()
            raise
        return self._pending.popleft().result()


def _ended(job: Job, pool: ThreadPool, seconds: float) -> bool:
    try:
        return job.wait(seconds)
    except WorkerError:
        pool.check(patience=0.5)  # which says how the worker died
        raise
