"""Worker processes, for pipelines that run the user's Python. A thread here drives each one."""

from __future__ import annotations

import contextlib
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from queue import Empty, SimpleQueue
from typing import Callable

from ...base.interrupts import HeldInterrupts, interrupt_is_pending
from ...base.resources import starting
from ...engine.batch import Batch
from ...engine.route import Route
from ...engine.task import Task
from ..buffers import BufferPool
from . import libraries
from .interface import FEWER_WORKERS, Job, WorkerError, WorkerOptions
from .worker import Assignment
from .worker_process import WorkerProcess, exit_message
from .worker_threads import ExecutorWithThreads, WorkerThreads, has_ended

_GRACE = 5.0  # seconds to finish a batch and to exit, as in PyTorch
_PAUSE = 0.05  # between looks for a Ctrl-C
_Idle = SimpleQueue[WorkerProcess]


def start_method(given: str | None) -> str:
    """Asked this way, multiprocessing still lets the user call set_start_method afterwards."""
    chosen = given or multiprocessing.get_start_method(allow_none=True)
    return chosen or multiprocessing.get_all_start_methods()[0]


def _pauses(deadline: float) -> Iterator[float]:
    """Short times to wait for, until the deadline or a Ctrl-C."""
    while time.monotonic() < deadline and not interrupt_is_pending():
        yield _PAUSE


def _dismiss(queues: list[_Idle]) -> None:
    """Let each worker finish its batch and exit. `queues` has the queue of each.

    A kill could leave a lock of the user's held, or lose what was put in a queue of the user's.
    """
    deadline = time.monotonic() + _GRACE
    dismissed = []
    for idle in queues:
        for pause in _pauses(deadline):
            with contextlib.suppress(Empty):
                one = idle.get(timeout=pause)
                one.dismiss()
                dismissed.append((idle, one))
                break
    for idle, one in dismissed:
        idle.put(one)  # a thread may be waiting for it
        for pause in _pauses(deadline):
            one.process.join(pause)
            if one.process.exitcode is not None:
                break


def _stop(workers: list[WorkerProcess], queues: list[_Idle], *, gently: bool) -> None:
    """A process that waits for a hung disk may not die, so all share one deadline."""
    if gently:
        _dismiss(queues)
    for one in workers:
        one.kill()
    deadline = time.monotonic() + 1
    for one in workers:
        one.reap(max(0, deadline - time.monotonic()))


def _run_on_idle(idle: _Idle, task: Task) -> Callable[[], Batch]:
    one = idle.get()
    try:
        return one.run(task)
    finally:
        idle.put(one)


class _ProcessJob:
    def __init__(self, threads: WorkerThreads, queues: list[_Idle], turn: int, task: Task) -> None:
        self._threads, self._turn, self.task = threads, turn, task
        self._idle = queues[turn % len(queues)]

    def start(self) -> None:
        self._work = self._threads.submit(partial(_run_on_idle, self._idle, self.task), self._turn)

    def wait(self, seconds: float) -> bool:
        return has_ended(self._work, seconds)

    def result(self) -> Batch:
        """Unpickled here, since a framework's arrays are made by the consuming thread."""
        try:
            return self._work.result()()
        finally:
            del self._work  # or the error's traceback would hold the error


class ProcessExecutor(ExecutorWithThreads):
    def __init__(
        self, route: Route, workers: int, buffers: BufferPool, options: WorkerOptions
    ) -> None:
        self._in_turns = options.prepare is not None and options.prepare.runs_users_code
        super().__init__(workers, patience=0.5, in_turns=self._in_turns)
        self._workers: list[WorkerProcess] = []
        self._queues: list[_Idle] = []  # where each waits while it is idle
        self._turns = count()
        self._route, self._buffers, self._options = route, buffers, options
        self._threads.on_stop.append(partial(_stop, self._workers, self._queues))

    def start(self) -> None:
        method, size = start_method(self._options.start_method), self._threads.size
        assignment = Assignment(self._route, self._route.worker_setup(), self._options.prepare)
        if method == "fork":  # in a worker, a search would copy each page that it looks at
            libraries.look_up()
            assignment = assignment._replace(held=assignment.find_generators())
        common: _Idle = SimpleQueue()
        # All are started before the first thread is, so that a fork copies none in mid-step.
        for number in range(size):
            what = f"the DataLoader's worker process {number + 1} of {size}"
            with HeldInterrupts(), starting(what, FEWER_WORKERS):
                one = WorkerProcess(assignment, number, method, self._buffers)
                self._workers.append(one)
                one.start()
                self._queues.append(SimpleQueue() if self._in_turns else common)
                self._queues[-1].put(one)
        self._threads.start()

    def schedule(self, tasks: list[Task]) -> Sequence[Job]:
        return [_ProcessJob(self._threads, self._queues, next(self._turns), task) for task in tasks]

    def check(self, patience: float = 0) -> None:
        for one in self._workers:
            if patience:
                one.process.join(patience / len(self._workers))
            if (code := one.process.exitcode) is not None:
                message = exit_message(one.process, code, one.method)
                if (task := one.task) is not None:
                    first = self._route.pipeline.name(task.indices[0])
                    message += (
                        f"\nIts batch starts with {first}, and has the "
                        f"dataset positions {task.indices.tolist()}."
                    )
                raise WorkerError(message) from None
