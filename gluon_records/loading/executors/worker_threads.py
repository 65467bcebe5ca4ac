"""The Python threads that batches are made on, or fetched from worker processes by."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Sequence
from functools import partial
from queue import SimpleQueue
from typing import Any, Callable, Optional

from ... import native
from ...base.forking import end_between_forks, shut_out
from ...base.interrupts import HeldInterrupts
from ...base.resources import starting
from ...base.workers import Workers
from .interface import FEWER_WORKERS, Executor, WorkerError
from .work import Work, run

_Queue = SimpleQueue[Optional[Callable[[], None]]]


def has_ended(work: Work[Any], seconds: float) -> bool:
    """Whether it ends within that time. Raises `WorkerError` if it has lost its worker."""
    ended = work.wait(seconds)
    if ended and isinstance(work.error, WorkerError):
        work.result()
    return ended


class WorkerThreads(Workers):
    """All that the threads share. It does not refer to its executor, which can so be dropped.

    Threads that have not ended `patience` seconds after `stop` are left behind. With `in_turns`,
    each thread has a queue of its own.
    """

    def __init__(self, size: int, patience: float, *, in_turns: bool = False) -> None:
        self.size, self.patience, self.pid = size, patience, os.getpid()
        self.on_stop: list[Callable[..., None]] = []  # each is called with `gently`
        self.stopping = False
        self._queues: list[_Queue] = [SimpleQueue() for _ in range(size if in_turns else 1)]
        self._threads: list[threading.Thread] = []

    def _queue(self, turn: int) -> _Queue:
        return self._queues[turn % len(self._queues)]

    def start(self, setup: Callable[[], Any] | None = None, with_native: bool = False) -> None:
        """Each thread first calls `setup`."""
        what = f"the DataLoader's threads for num_workers={self.size}"
        with HeldInterrupts(), starting(what, FEWER_WORKERS):
            if with_native and native.core:
                self._stop_pool = native.core.stop_pool  # the collector may call it much later
                self.native_pool = native.core.start_pool(self.size)
            for turn in range(self.size):
                arguments = self._queue(turn), setup
                thread = threading.Thread(
                    None, self._serve, "gluon_records", arguments, daemon=True
                )
                self._threads.append(thread)
                thread.start()

    def _serve(self, queue: _Queue, setup: Callable[[], Any] | None) -> None:
        end_between_forks()  # the user's code may call OpenCV too
        if setup:
            setup()
        while (work := queue.get()) and not self.stopping:
            work()
            del work

    def submit(self, function: Callable[[], Any], turn: int = 0) -> Work[Any]:
        """Work that nobody holds any more is not started."""
        work = Work(function)
        self._queue(turn).put(partial(run, weakref.ref(work)))
        return work

    def for_each(self, function: Callable[[int], None], slots: Sequence[int]) -> None:
        """Invitations queue behind the waiting batches, so only an idle thread helps."""
        if not slots:
            return
        remaining, crashes = iter(slots), dict[int, BaseException]()

        def work() -> None:
            while not (crashes or self.stopping) and (slot := next(remaining, None)) is not None:
                try:
                    function(slot)
                except BaseException as error:
                    crashes[slot] = error

        invitations = [self.submit(work) for _ in range(min(self.size, len(slots)) - 1)]
        work()
        accepted = [invitation for invitation in invitations if not invitation.claim()]
        for invitation in accepted:
            invitation.wait()
        if crashes:
            raise crashes.pop(min(crashes))
        self.check_running()

    def check_running(self) -> None:
        if self.stopping:
            raise WorkerError("The DataLoader was closed while a batch was being made")

    def stop(self, *, gently: bool = False) -> None:
        """End the threads. `gently` lets worker processes finish what they are doing.

        It takes no lock, since the garbage collector may call it in any thread.
        """
        if self.pid != os.getpid() or self.stopping:
            return
        with HeldInterrupts():
            self.stopping = True
            is_outside = threading.current_thread() not in self._threads
            is_exiting = not threading.main_thread().is_alive()
            deadline = time.monotonic() + self.patience
            for turn in range(len(self._threads)):
                self._queue(turn).put(None)
            while self.on_stop:
                self.on_stop.pop()(gently=gently and is_outside and not is_exiting)
            if gently:  # which may have taken all of that time
                deadline = time.monotonic() + self.patience
            if self.native_pool:
                self._stop_pool(self.native_pool, self.patience)
            if is_outside:
                for thread in filter(threading.Thread.is_alive, self._threads):
                    thread.join(max(0, deadline - time.monotonic()))
                shut_out(self._threads)


def ends_within(seconds: float, function: Callable[[], Any]) -> bool:
    """Run it on a thread of its own, which is left behind if it hangs. Its error is raised."""
    work = Work(function)
    thread = threading.Thread(None, run, "gluon_records", (weakref.ref(work),), daemon=True)
    with HeldInterrupts(), starting("a thread of the DataLoader", FEWER_WORKERS):
        thread.start()
    if not work.wait(min(seconds, threading.TIMEOUT_MAX)):
        return False
    try:
        with HeldInterrupts():
            thread.join()
        work.result()
    finally:
        del work  # or the error's traceback would hold the error
    return True


class ExecutorWithThreads(Executor):
    def __init__(self, workers: int, patience: float, *, in_turns: bool = False) -> None:
        self._threads = WorkerThreads(workers, patience, in_turns=in_turns)
        for _ in range(2):  # Ctrl-C can break off one call before it is held
            weakref.finalize(self, self._threads.stop, gently=True)

    @property
    def usable(self) -> bool:
        """False too in a forked child, which inherits no threads."""
        return self._threads.pid == os.getpid() and not self._threads.stopping

    def close(self, *, gently: bool = False) -> None:
        self._threads.stop(gently=gently)
