"""Copying another executor's batches into pinned memory, off the training thread."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any, Callable

from ...engine.batch import Batch
from ...engine.task import Task
from .interface import Executor, Job, PrefetchPolicy
from .work import Work
from .worker_threads import ExecutorWithThreads, WorkerThreads, has_ended

Pin = Callable[[Any], Any]


def _awaited(jobs: list[Job | Work[Batch]], threads: WorkerThreads) -> Batch:
    """The result of the one job, which leaves the list, or its error's traceback would hold it."""
    while not jobs[0].wait(0.1):
        threads.check_running()
    return jobs.pop().result()


def _pinned(jobs: list[Job | Work[Batch]], threads: WorkerThreads, pin: Pin) -> Batch:
    made = _awaited(jobs, threads)
    made.value = pin(made.value)
    return made


class _PinningJob:
    """Once the inner job is started, only the first thread uses it. Thread `turn` pins."""

    def __init__(self, job: Job, threads: WorkerThreads, pin: Pin, turn: int) -> None:
        self._job, self._threads, self._pin, self.task = job, threads, pin, job.task
        self._turn = turn

    def start(self) -> None:
        job: Job | Work[Batch] = self._job
        threads = self._threads
        self._job.start()
        if self._turn:
            job = threads.submit(partial(_awaited, [job], threads), turn=0)
        self._work = threads.submit(partial(_pinned, [job], threads, self._pin), self._turn)

    def wait(self, seconds: float) -> bool:
        return has_ended(self._work, seconds)

    def result(self) -> Batch:
        try:
            return self._work.result()
        finally:
            del self._work  # or the error's traceback would hold the error


class PinningExecutor(ExecutorWithThreads):
    """Jobs are for one thread. So if several pin, one more takes the batches and hands them on."""

    def __init__(self, inner: Executor, pin: Pin, pinners: int) -> None:
        turns = range(1, 1 + pinners) if pinners > 1 else range(1)
        super().__init__(turns.stop, patience=0.25, in_turns=True)
        self._inner, self._pin, self._turns = inner, pin, cycle(turns)
        self._threads.on_stop.append(inner.close)

    def start(self) -> None:
        self._inner.start()  # first, since it may fork
        self._threads.start()

    def schedule(self, tasks: list[Task]) -> Sequence[Job]:
        jobs = self._inner.schedule(tasks)
        return [_PinningJob(job, self._threads, self._pin, next(self._turns)) for job in jobs]

    @property
    def policy(self) -> PrefetchPolicy:
        return self._inner.policy

    def check(self, patience: float = 0) -> None:
        self._inner.check(patience)
