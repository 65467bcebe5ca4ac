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
from typing import Any, Callable

from .assembly import Assembled, Assembler
from .buffers import BufferPool
from .order import Task

# The result finishes the batch in the consuming thread.
Job = Future[Callable[[], Assembled]]
Runner = Callable[[Task], Callable[[], Assembled]]

# How long to wait for threads to end. The user's code may be stuck, and is left behind. Ours needs
# only to finish an image, and a thread still inside OpenCV at exit would abort the process.
_PATIENCE_WITH_USERS, _PATIENCE_WITH_OURS = 0.5, 10.0


class WorkerError(RuntimeError):
    """A worker is gone. The pool that it belonged to is of no more use."""


class _Crew:
    """All that the threads share. It does not refer to the pool, which can therefore be dropped."""

    def __init__(self, size: int, patience: float) -> None:
        self.size, self._patience, self.pid = size, patience, os.getpid()
        self.queue: SimpleQueue[Callable[[Runner], None] | None] = SimpleQueue()
        self.threads: list[threading.Thread] = []
        self.on_stop: set[Callable[[], None]] = set()
        self.stopping = False

    def serve(self, runner: Runner, setup: Callable[[], Any] | None) -> None:
        if setup:
            setup()
        while (work := self.queue.get()) and not self.stopping:
            work(runner)
            del work

    def together(self, work: Callable[[], None], most: int, cancel: Callable[[], None]) -> None:
        """Invitations queue behind the waiting batches, so only an idle thread helps."""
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

        self.on_stop.add(cancel)
        for _ in range(min(self.size, most) - 1):
            self.queue.put(help_out)
        try:
            if not self.stopping:
                work()
        finally:
            self.on_stop.discard(cancel)
            with lock:
                open_work.clear()
        for helper in helpers:
            helper.result()
        if self.stopping:
            raise WorkerError("The DataLoader was closed while a batch was being made")

    def stop(self) -> None:
        """Takes no lock, since the garbage collector may call it in any thread."""
        if self.pid != os.getpid():
            return
        self.stopping = True
        for _ in self.threads:
            self.queue.put(None)
        for action in self.on_stop.copy():
            action()
        self.on_stop.clear()
        deadline = time.monotonic() + self._patience
        for thread in self.threads if threading.current_thread() not in self.threads else ():
            thread.join(max(0, deadline - time.monotonic()))


class ThreadPool:
    """Runs until it is closed or dropped. A job that nobody holds any more is not started."""

    def __init__(self, assembler: Assembler, workers: int, buffers: BufferPool) -> None:
        crew = _Crew(workers, _PATIENCE_WITH_OURS if assembler.builtin else _PATIENCE_WITH_USERS)
        self._crew, self.close = crew, weakref.finalize(self, crew.stop)
        try:
            for duties in self._runners(assembler, buffers):
                thread = threading.Thread(None, crew.serve, "gluon_records", duties, daemon=True)
                thread.start()
                crew.threads.append(thread)
        except BaseException:
            self.close()
            raise

    def _runners(
        self, assembler: Assembler, buffers: BufferPool
    ) -> Sequence[tuple[Runner, Callable[[], Any] | None]]:
        """What each thread makes batches with, and what it calls first."""
        together = self._crew.together

        def run(task: Task) -> Callable[[], Assembled]:
            made = assembler.assemble(task, buffers.empty, together)
            return lambda: made

        return [(run, assembler.worker_setup())] * self._crew.size

    @property
    def usable(self) -> bool:
        """False too in a forked child, which inherits no threads."""
        return self._crew.pid == os.getpid() and not self._crew.stopping

    def submit(self, task: Task) -> Job:
        job: Job = Future()
        self._crew.queue.put(partial(_run_job, weakref.ref(job), task))
        return job

    def check(self, patience: float = 0) -> None:
        """Raise `WorkerError` if a worker has died, or does so within `patience` seconds."""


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
