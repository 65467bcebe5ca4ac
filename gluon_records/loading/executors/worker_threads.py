"""The Python threads that batches are made on, or fetched from worker processes by."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from typing import Any, Callable

from ... import native
from ...base.forking import shut_out
from ...base.resources import starting
from ...base.workers import Workers
from .interface import FEWER_WORKERS, Executor, WorkerError


class _Work(Future[Any]):
    """Holds its function, which may refer to the threads, so that their queue need not."""

    def __init__(self, function: Callable[[], Any]) -> None:
        super().__init__()
        self.functions = [function]  # until it starts


def _run(reference: weakref.ref[_Work]) -> None:
    if (future := reference()) is None:
        return
    function, future = future.functions.pop(), None
    try:
        result = function()
    except BaseException as error:
        if future := reference():
            future.set_exception(error)
    else:
        if future := reference():
            future.set_result(result)
    future = None  # or the error's traceback would hold its own future


def has_ended(future: Future[Any], seconds: float) -> bool:
    ended = future.done() or bool(wait([future], seconds).done)
    if ended and isinstance(future.exception(), WorkerError):
        future.result()
    return ended


class WorkerThreads(Workers):
    """All that the threads share. It does not refer to its executor, which can so be dropped.

    Threads that have not ended `patience` seconds after `stop` are left behind.
    """

    def __init__(self, size: int, patience: float) -> None:
        self.size, self.patience, self.pid = size, patience, os.getpid()
        self.on_stop: list[Callable[[], None]] = []
        self.stopping = False
        self._queue: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def start(self, setup: Callable[[], Any] | None = None, with_native: bool = False) -> None:
        """Each thread first calls `setup`."""
        with starting(f"the DataLoader's threads for num_workers={self.size}", FEWER_WORKERS):
            if with_native and native.core:
                self._stop_pool = native.core.stop_pool  # the collector may call it much later
                self.native_pool = native.core.start_pool(self.size)
            for _ in range(self.size):
                # Listed first, so that it is told to end even if Ctrl-C comes while it starts.
                thread = threading.Thread(None, self._serve, "gluon_records", (setup,), daemon=True)
                self._threads.append(thread)
                thread.start()

    def _serve(self, setup: Callable[[], Any] | None) -> None:
        if setup:
            setup()
        while (work := self._queue.get()) and not self.stopping:
            work()
            del work

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        """Work whose future nobody holds any more is not started."""
        future = _Work(work)
        self._queue.put(partial(_run, weakref.ref(future)))
        return future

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

        invitations = [_Work(work) for _ in range(min(self.size, len(slots)) - 1)]
        for invitation in invitations:
            self._queue.put(partial(_accept, weakref.ref(invitation)))
        work()
        wait([invitation for invitation in invitations if not invitation.cancel()])
        if crashes:
            raise crashes.pop(min(crashes))
        self.check_running()

    def check_running(self) -> None:
        if self.stopping:
            raise WorkerError("The DataLoader was closed while a batch was being made")

    def stop(self) -> None:
        """Takes no lock, since the garbage collector may call it in any thread."""
        if self.pid != os.getpid():
            return
        self.stopping, deadline = True, time.monotonic() + self.patience
        for _ in self._threads:
            self._queue.put(None)
        while self.on_stop:
            self.on_stop.pop()()
        if self.native_pool:
            self._stop_pool(self.native_pool, self.patience)
        if threading.current_thread() not in self._threads:
            for thread in filter(threading.Thread.is_alive, self._threads):
                thread.join(max(0, deadline - time.monotonic()))
            shut_out(self._threads)


def ends_within(seconds: float, work: Callable[[], Any]) -> bool:
    """Run `work` on a thread of its own, which is left behind if it hangs. Its error is raised."""
    future = _Work(work)
    thread = threading.Thread(None, _run, "gluon_records", (weakref.ref(future),), daemon=True)
    with starting("a thread of the DataLoader", FEWER_WORKERS):
        thread.start()
    thread.join(min(seconds, threading.TIMEOUT_MAX))
    if not future.done():
        return False
    try:
        future.result()
    finally:
        del future  # or the error's traceback would hold the error
    return True


def _accept(reference: weakref.ref[_Work]) -> None:
    if (invitation := reference()) and invitation.set_running_or_notify_cancel():
        _run(reference)


class ExecutorWithThreads(Executor):
    def __init__(self, workers: int, patience: float) -> None:
        self._threads = WorkerThreads(workers, patience)
        self._stop = weakref.finalize(self, self._threads.stop)

    @property
    def usable(self) -> bool:
        """False too in a forked child, which inherits no threads."""
        return self._threads.pid == os.getpid() and not self._threads.stopping

    def close(self) -> None:
        self._stop()
