"""The pool of threads that batches are made on, or fetched from worker processes by."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from typing import Any, Callable, NamedTuple, Protocol

from .assembly import Assembled, Assembler
from .buffers import BufferPool
from .order import Task

# The result finishes the batch in the consuming thread.
Runner = Callable[[Task], Callable[[], Assembled]]

# How long to wait for threads to end. The user's code may be stuck, and is left behind. Ours needs
# only to finish an image, and a thread still inside OpenCV at exit would abort the process.
_PATIENCE_WITH_USERS, _PATIENCE_WITH_OURS = 0.5, 10.0


class WorkerError(RuntimeError):
    """A worker is gone. The pool that it belonged to is of no more use."""


class Job(Protocol):
    """One batch. Dropping its job drops it. Only the consuming thread calls these."""

    task: Task

    def start(self) -> None: ...

    def wait(self, seconds: float) -> bool:
        """Whether it has ended. Raises `WorkerError` if its worker is gone."""

    def result(self) -> Assembled: ...


class _Work(Future[Any]):
    """Holds its function, which may refer to the crew, so that the crew's queue need not."""

    def __init__(self, function: Callable[[Runner], Any]) -> None:
        super().__init__()
        self.functions = [function]  # until it starts


class Crew:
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

    def submit(self, work: Callable[[Runner], Any]) -> Future[Any]:
        """Work whose future nobody holds any more is not started."""
        future = _Work(work)
        self.queue.put(partial(_run, weakref.ref(future)))
        return future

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


class ThreadJob:
    def __init__(self, crew: Crew, task: Task) -> None:
        self._crew, self.task = crew, task

    def start(self) -> None:
        task = self.task
        self._future = self._crew.submit(lambda runner: runner(task))

    def wait(self, seconds: float) -> bool:
        ended = bool(wait([self._future], seconds).done)
        if ended and isinstance(self._future.exception(), WorkerError):
            self._future.result()
        return ended

    def result(self) -> Assembled:
        try:
            return self._future.result()()
        finally:
            del self._future  # or the error's traceback would hold the error


class Appetite(NamedTuple):
    """In batches."""

    group: int = 1  # to be booked at a time
    ahead: int = 0  # to be booked before they start
    depth: int = 0  # to have under way, if that is more than the default


class ThreadPool:
    """Runs until it is closed or dropped."""

    def __init__(self, assembler: Assembler, workers: int, buffers: BufferPool) -> None:
        crew = Crew(workers, _PATIENCE_WITH_OURS if assembler.builtin else _PATIENCE_WITH_USERS)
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

    def appetite(self) -> Appetite:
        return Appetite()

    def book(self, tasks: list[Task]) -> Sequence[Job]:
        return [ThreadJob(self._crew, task) for task in tasks]

    def check(self, patience: float = 0) -> None:
        """Raise `WorkerError` if a worker has died, or does so within `patience` seconds."""


def _run(reference: weakref.ref[_Work], runner: Runner) -> None:
    if (future := reference()) is None:
        return
    function, future = future.functions.pop(), None
    try:
        result = function(runner)
    except BaseException as error:
        if future := reference():
            future.set_exception(error)
    else:
        if future := reference():
            future.set_result(result)
    future = None  # or the error's traceback would hold its own future
