"""Copying another executor's batches into pinned memory, off the training thread."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Callable

from ...engine.batch import Batch
from ...engine.task import Task
from .interface import Executor, Job, PrefetchPolicy
from .worker_threads import ExecutorWithThreads, WorkerThreads, has_ended

Pin = Callable[[Any], Any]


def _pinned(job: Job, threads: WorkerThreads, pin: Pin) -> Batch:
    while not job.wait(0.1):
        threads.check_running()
    made = job.result()
    made.value = pin(made.value)
    return made


class _PinningJob:
    """Once the inner job is started, only the pinning thread uses it."""

    def __init__(self, job: Job, threads: WorkerThreads, pin: Pin) -> None:
        self._job, self._threads, self._pin, self.task = job, threads, pin, job.task

    def start(self) -> None:
        self._job.start()
        self._work = self._threads.submit(partial(_pinned, self._job, self._threads, self._pin))

    def wait(self, seconds: float) -> bool:
        return has_ended(self._work, seconds)

    def result(self) -> Batch:
        try:
            return self._work.result()
        finally:
            del self._work  # or the error's traceback would hold the error


class PinningExecutor(ExecutorWithThreads):
    def __init__(self, inner: Executor, pin: Pin) -> None:
        super().__init__(1, patience=0.25)
        self._inner, self._pin = inner, pin
        self._threads.on_stop.append(inner.close)

    def start(self) -> None:
        self._inner.start()  # first, since it may fork
        self._threads.start()

    def schedule(self, tasks: list[Task]) -> Sequence[Job]:
        return [_PinningJob(job, self._threads, self._pin) for job in self._inner.schedule(tasks)]

    @property
    def policy(self) -> PrefetchPolicy:
        return self._inner.policy

    def check(self, patience: float = 0) -> None:
        self._inner.check(patience)
