"""Keeping a pool a few batches ahead of the consumer."""

from __future__ import annotations

import multiprocessing
import time
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from .assembly import Assembled
from .order import OwnOrder, SamplerOrder, Task
from .threads import Appetite, Job, ThreadPool, WorkerError

_WATCH_SECONDS = 0.1


class BatchTimeout(TimeoutError, multiprocessing.TimeoutError):
    """Both kinds, since Gluon raises the second."""


class Feed:
    """One epoch's batches, in order. Dropping it drops those that are under way."""

    def __init__(self, order: OwnOrder | SamplerOrder, epoch: int, start: int | None) -> None:
        self._order, self.epoch, self.start = order, epoch, start
        self._reached = start
        self._sampling = 0.0
        self._tasks: Iterator[Task] | None = order.tasks(epoch, start)
        self._sampler_error: Exception | None = None
        self._booked: deque[Job] = deque()
        self._pending: deque[Job] = deque()  # started
        self._pool: ThreadPool | None = None
        self.interrupted = False  # while tasks were being moved, so that some may be lost

    def _begin_moving(self) -> None:
        if self.interrupted:
            if not isinstance(self._order, OwnOrder):
                raise RuntimeError("The sampler was interrupted. Iterate over the loader anew.")
            self._tasks = self._order.tasks(self.epoch, self._reached)
            self._pending, self._booked = deque(), deque()
        self.interrupted = True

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

    def next_task(self) -> Task | None:
        """For a loader without a pool."""
        self._begin_moving()
        tasks = self._pull(1)
        self._reached, self.interrupted = tasks[0].reached if tasks else self._reached, False
        if not tasks and self._sampler_error:
            error, self._sampler_error = self._sampler_error, None
            raise error
        return tasks[0] if tasks else None

    def sampling_seconds(self) -> float:
        """Since this was last called."""
        seconds, self._sampling = self._sampling, 0.0
        return seconds

    @property
    def all_booked(self) -> bool:
        return self._tasks is None

    @property
    def drained(self) -> bool:
        waiting = self._booked or self._pending or self._sampler_error or self.interrupted
        return self.all_booked and not waiting

    def has_started_on(self, pool: ThreadPool) -> bool:
        return pool is self._pool and bool(self._pending) and not self.interrupted

    def _book(self, pool: ThreadPool, least: int, group: int) -> bool:
        while len(self._booked) < least and not self.all_booked:
            tasks = self._pull(group)
            self._booked.extend(pool.book(tasks) if tasks else ())
        return bool(self._booked)

    def fill(self, pool: ThreadPool, depth: int, appetite: Appetite) -> int:
        """Have up to `depth` batches under way, and return how many fewer there are."""
        self._begin_moving()
        if pool is not self._pool:
            # The old pool was closed, lost a worker, or belongs to the process before a fork.
            tasks = [job.task for job in (*self._pending, *self._booked)]
            self._tasks = chain(tasks, self._tasks or ()) if tasks else self._tasks
            self._pending, self._booked, self._pool = deque(), deque(), pool
        while len(self._pending) < depth and self._book(pool, 1, appetite.group):
            self._pending.append(self._booked.popleft())
            self._pending[-1].start()
        self._book(pool, appetite.ahead, appetite.group)
        self.interrupted = False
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
        self._reached = job.task.reached
        return self._pending.popleft().result()


def _ended(job: Job, pool: ThreadPool, seconds: float) -> bool:
    try:
        return job.wait(seconds)
    except WorkerError:
        pool.check(patience=0.5)  # which says how the worker died
        raise
