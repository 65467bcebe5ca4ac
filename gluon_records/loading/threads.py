"""The pool of threads that batches are made on, or fetched from worker processes by."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import Any, Callable, Optional

from .assembly import Assembled, Assembler
from .buffers import BufferPool
from .order import Task

# The result finishes the batch in the consuming thread.
Job = Future[Callable[[], Assembled]]
Runner = Callable[[Task], Callable[[], Assembled]]
_Queue = SimpleQueue[Optional[Callable[[Runner], None]]]

_GRACE_SECONDS = 0.5


class WorkerError(RuntimeError):
    """A worker is gone. The pool that it belonged to is of no more use."""


class ThreadPool:
    """Runs until it is closed or dropped. A job that nobody holds any more is not started."""

    def __init__(self, assembler: Assembler, workers: int, buffers: BufferPool) -> None:
        self._queue: _Queue = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._cleanups: list[Callable[[], None]] = []
        self._stopping = threading.Event()
        self._pid = os.getpid()
        self.close = weakref.finalize(
            self, _stop, self._pid, self._queue, self._threads, self._stopping, self._cleanups
        )
        try:
            for runner, setup in self._runners(assembler, workers, buffers):
                thread = threading.Thread(
                    target=_serve,
                    args=(self._queue, self._stopping, runner, setup),
                    name="gluon_records",
                    daemon=True,
                )
                thread.start()
                self._threads.append(thread)
        except BaseException:
            self.close()
            raise

    def _runners(
        self, assembler: Assembler, workers: int, buffers: BufferPool
    ) -> Sequence[tuple[Runner, Callable[[], Any] | None]]:
        """What each thread makes batches with, and what it calls first."""
        together = partial(_together, self._queue, workers)

        def run(task: Task) -> Callable[[], Assembled]:
            made = assembler.assemble(task, buffers.empty, together)
            return lambda: made

        return [(run, assembler.worker_setup())] * workers

    @property
    def usable(self) -> bool:
        """False too in a forked child, which inherits no threads."""
        return self._pid == os.getpid() and not self._stopping.is_set()

    def submit(self, task: Task) -> Job:
        job: Job = Future()
        self._queue.put(partial(_run_job, weakref.ref(job), task))
        return job

    def check(self, patience: float = 0) -> None:
        """Raise `WorkerError` if a worker has died, or does so within `patience` seconds."""


def _serve(
    queue: _Queue, stopping: threading.Event, runner: Runner, setup: Callable[[], Any] | None
) -> None:
    if setup:
        setup()
    while (work := queue.get()) and not stopping.is_set():
        work(runner)
        del work


def _run_job(reference: weakref.ref[Job], task: Task, runner: Runner) -> None:
    if reference() is None:
        return
    try:
        result = runner(task)
    except BaseException as error:
        if job := reference():
            job.set_exception(error)
    else:
        if job := reference():
            job.set_result(result)
    job = None  # or the error's traceback would hold its own job


def _together(queue: _Queue, workers: int, work: Callable[[], None], most: int) -> None:
    """Invitations queue behind the waiting batches, so only a thread with nothing to do helps."""
    open_work = [work]
    helpers: list[Future[None]] = []
    lock = threading.Lock()

    def help_out(runner: Runner) -> None:
        with lock:
            if not open_work:
                return
            shared, done = open_work[0], Future[None]()
            helpers.append(done)
        try:
            shared()
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)

    for _ in range(min(workers, most) - 1):
        queue.put(help_out)
    try:
        work()
    finally:
        with lock:
            open_work.clear()
    for helper in helpers:
        helper.result()


def _stop(
    pid: int,
    queue: _Queue,
    threads: list[threading.Thread],
    stopping: threading.Event,
    cleanups: list[Callable[[], None]],
) -> None:
    if pid != os.getpid():
        return
    stopping.set()
    for _ in threads:
        queue.put(None)
    for cleanup in cleanups:
        cleanup()
    cleanups.clear()
    # A thread that is stuck in the user's code is left behind rather than waited for.
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))
