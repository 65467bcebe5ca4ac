"""Keeping a pool a few batches ahead of the consumer."""

from __future__ import annotations

import multiprocessing
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import wait

from ..base.clock import Clock
from .assembly import Assembled
from .order import Task
from .threads import Job, ThreadPool, WorkerError

_WATCH_SECONDS = 0.1


class BatchTimeout(TimeoutError, multiprocessing.TimeoutError):
    """Both kinds, since Gluon raises the second."""


class Feed:
    """One epoch's batches, in order. Dropping it drops those that are under way."""

    def __init__(self, epoch: int, tasks: Iterator[Task], start: int | None) -> None:
        self.epoch, self.start = epoch, start
        self._clock = Clock()
        self._tasks: Iterator[Task] | None = tasks
        self._sampler_error: Exception | None = None
        self._pending: deque[tuple[Task, Job]] = deque()
        self._pool: ThreadPool | None = None

    def _pull(self) -> Task | None:
        """A sampler's error is held back until the batches before it are out."""
        if self._tasks is not None:
            try:
                return self._clock.timed("sampler", next, self._tasks)
            except StopIteration:
                self._tasks = None
            except Exception as error:
                self._tasks, self._sampler_error = None, error
        return None

    def next_task(self) -> Task | None:
        """For a loader without a pool."""
        task = self._pull()
        if task is None and self._sampler_error:
            error, self._sampler_error = self._sampler_error, None
            raise error
        return task

    def sampling_seconds(self) -> dict[str, float]:
        """Since this was last called."""
        clock, self._clock = self._clock, Clock()
        return clock.seconds()

    @property
    def drained(self) -> bool:
        return self._tasks is None and not self._pending and not self._sampler_error

    def fill(self, pool: ThreadPool, depth: int) -> int:
        """Have up to `depth` batches under way, and return how many fewer there are."""
        if pool is not self._pool:
            # The old pool was closed, lost a worker, or belongs to the process before a fork.
            self._pending = deque((task, pool.submit(task)) for task, _ in self._pending)
            self._pool = pool
        while len(self._pending) < depth and (task := self._pull()):
            self._pending.append((task, pool.submit(task)))
        return depth - len(self._pending)

    def take(self, timeout: float | None) -> Assembled | None:
        """The next batch, or None after the last. An error in a batch uses that batch up."""
        if not self._pending or self._pool is None:
            self.next_task()  # raises what the sampler did
            return None
        pool, job = self._pool, self._pending[0][1]
        deadline = time.monotonic() + (timeout or float("inf"))
        try:
            pool.check()
            while not wait([job], min(_WATCH_SECONDS, max(0, deadline - time.monotonic()))).done:
                if not pool.usable:
                    raise WorkerError("The DataLoader was closed while a batch was awaited")
                pool.check()
                if time.monotonic() >= deadline:
                    raise BatchTimeout(
                        f"No batch came within timeout={timeout} seconds.\nA transform or the disk "
                        "is stuck or slow. Raise timeout, or find the place with num_workers=0."
                    )
            if isinstance(job.exception(), WorkerError):
                pool.check(patience=0.5)
                job.result()
        except (WorkerError, BatchTimeout):
            pool.close()
            raise
        self._pending.popleft()
        try:
            return job.result()()
        finally:
            del job  # or the error's traceback would hold its own job
