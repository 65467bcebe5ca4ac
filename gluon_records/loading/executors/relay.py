"""Changing another executor's batches off the training thread: to transform them, or pin them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Callable

from ...engine.batch import Batch
from ...engine.task import Task
from .interface import Executor, Job, PrefetchPolicy
from .work import Work
from .worker_threads import ExecutorWithThreads, WorkerThreads, has_ended

Change = Callable[[Batch], Batch]


def _awaited(jobs: list[Job | Work[Batch]], threads: WorkerThreads) -> Batch:
    """The result of the one job, which leaves the list, or its error's traceback would hold it."""
    while not jobs[0].wait(0.1):
        threads.check_running()
    return jobs.pop().result()


def _changed(jobs: list[Job | Work[Batch]], threads: WorkerThreads, change: Change) -> Batch:
    return change(_awaited(jobs, threads))


class _RelayJob:
    """Once the inner job is started, only the first thread uses it. Thread `turn` changes it."""

    def __init__(self, job: Job, threads: WorkerThreads, change: Change, turn: int) -> None:
        self._job, self._threads, self._change, self.task = job, threads, change, job.task
        self._turn = turn

    def start(self) -> None:
        job: Job | Work[Batch] = self._job
        threads = self._threads
        self._job.start()
        if self._turn:
            job = threads.submit(partial(_awaited, [job], threads), turn=0)
        self._work = threads.submit(partial(_changed, [job], threads, self._change), self._turn)

    def wait(self, seconds: float) -> bool:
        return has_ended(self._work, seconds)

    def result(self) -> Batch:
        try:
            return self._work.result()
        finally:
            del self._work  # or the error's traceback would hold the error


class RelayExecutor(ExecutorWithThreads):
    """It has `count` threads that change batches. One alone takes them in their order.

    Jobs are for one thread. So if there are several, one more takes the batches and hands them on.
    """

    def __init__(
        self, inner: Executor, change: Change, count: int, setup: Callable[[], object] | None = None
    ) -> None:
        turns = range(1, 1 + count) if count > 1 else range(1)
        super().__init__(turns.stop, patience=0.25, in_turns=True)
        self._inner, self._change, self._turns = inner, change, cycle(turns)
        self._setup = setup
        self._threads.on_stop.append(inner.close)

    def start(self) -> None:
        self._inner.start()  # first, since it may fork
        self._threads.start(self._setup)

    def schedule(self, tasks: list[Task]) -> Sequence[Job]:
        jobs = self._inner.schedule(tasks)
        return [_RelayJob(job, self._threads, self._change, next(self._turns)) for job in jobs]

    @property
    def policy(self) -> PrefetchPolicy:
        return self._inner.policy

    def check(self, patience: float = 0) -> None:
        self._inner.check(patience)
