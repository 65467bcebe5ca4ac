"""Worker processes, for pipelines that run the user's Python. A thread here drives each one."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import signal
import time
import weakref
from collections.abc import Sequence
from functools import partial
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import ForkingPickler
from queue import SimpleQueue
from typing import Any, Callable

import numpy as np

from ...base.resources import starting
from ...base.shared_memory import AnonymousFile
from ..buffers import BufferPool
from ..builder import BatchBuilder, BuiltBatch
from ..order import Task
from . import worker
from .interface import FEWER_WORKERS, Job, WorkerError, WorkerOptions
from .loans import Loans
from .transport import Arena, Failure
from .worker_threads import ExecutorWithThreads, WorkerThreads, has_ended

_WINDOWS_FAULTS = 0xC0000000  # exit codes from here on stand for crashes
_workers: weakref.WeakSet[_Worker] = weakref.WeakSet()


def _disown_workers() -> None:
    """A forked child must neither keep its parent's workers alive nor end them as it exits."""
    for one in _workers:
        one.lifeline.close()
        getattr(multiprocessing.process, "_children", set()).discard(one.process)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_workers)


def start_method(given: str | None) -> str:
    """Asked this way, multiprocessing still lets the user call set_start_method afterwards."""
    chosen = given or multiprocessing.get_start_method(allow_none=True)
    return chosen or multiprocessing.get_all_start_methods()[0]


class _WorkerInit:
    """What a worker needs. A forked one inherits it; for a spawned one it goes in the shared file.

    In multiprocessing's own pipe, a large pickle blocks the parent for good if the child dies
    before reading it, as it does in a script without a `__main__` guard.
    """

    def __init__(self, contents: Any, arena: Arena | None = None, method: str = "") -> None:
        self.contents, self._arena, self._method = contents, arena, method

    def __reduce__(self) -> tuple[Any, ...]:
        assert self._arena is not None
        try:
            data = np.frombuffer(bytes(ForkingPickler.dumps(self.contents)), np.uint8)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise TypeError(
                f"Worker processes start by {self._method!r} here, so the dataset, its "
                f"transforms and batchify_fn must be picklable: {error}. In the place of a lambda "
                "or a nested function, define a function or a class at the top of a module, or "
                f"pass thread_pool=True.{worker.FORK_ADVICE}"
            ) from error
        self._arena.span(0, len(data))[:] = data
        return _WorkerInit, (worker.Shipped(len(data)),)


class _Worker:
    def __init__(
        self, builder: BatchBuilder, buffers: BufferPool, options: WorkerOptions, number: int
    ) -> None:
        self._buffers = buffers
        self._arena = Arena(AnonymousFile.create())
        self._loans, self._stopped = Loans(self._arena), False
        self.task: Task | None = None
        self.method = start_method(options.start_method)
        context: Any = multiprocessing.get_context(self.method)
        self._connection, self._theirs = context.Pipe()
        prepare = options.prepare and partial(options.prepare, number)
        init = _WorkerInit((builder, builder.worker_setup(), prepare), self._arena, self.method)
        self._their_lifeline, self.lifeline = context.Pipe(duplex=False)
        self.process: BaseProcess = context.Process(
            target=worker.main,
            args=(self._theirs, self._arena.file, init, self._their_lifeline),
            name="gluon_records",
            daemon=True,
        )
        _workers.add(self)

    def start(self) -> None:
        # A daemon may not have children lest they outlive it, which ours do not.
        current = multiprocessing.current_process()
        was_daemon = current.daemon
        try:
            current.daemon = False
            self.process.start()
        finally:
            current.daemon = was_daemon
            self._theirs.close()
            self._their_lifeline.close()

    def run(self, task: Task) -> Callable[[], BuiltBatch]:
        self.task = task
        try:
            self._connection.send((task, self._loans.spans))
            while not self._connection.poll(0.25):
                if self._stopped:
                    raise EOFError
            reply = self._connection.recv()
        except (EOFError, OSError):
            raise WorkerError(f"Worker process {self.process.pid} is out of reach") from None
        self.task = None
        if isinstance(reply, Failure):
            raise reply.error()
        buffers = self._loans.take(reply, self._buffers.empty)
        return partial(pickle.loads, reply.pickled, buffers=buffers)

    def kill(self) -> None:
        self._stopped = True
        self._loans.close()
        self.lifeline.close()  # ends one whose start was interrupted before its pid was known
        if self.process.pid is not None:
            self.process.kill()


def _stop(workers: list[_Worker]) -> None:
    """A process that waits for a hung disk may not die, so all share one deadline."""
    for one in workers:
        one.kill()
    deadline = time.monotonic() + 1
    for one in workers:
        if one.process.pid is not None:
            one.process.join(max(0, deadline - time.monotonic()))


def _exit_message(process: BaseProcess, code: int, method: str) -> str:
    crashed = "If native code in a transform crashed, num_workers=0 will show where."
    if code >= _WINDOWS_FAULTS:
        return f"Worker process {process.pid} was ended by the fault 0x{code:X}.\n{crashed}"
    if code >= 0:
        return (
            f"Worker process {process.pid} exited with code {code}.\nSee what it printed. Unless "
            "workers are forked, the script needs `if __name__ == '__main__':` around its work."
            + worker.FORK_ADVICE
            * (method != "fork")
        )
    name = f"signal {-code}"
    with contextlib.suppress(ValueError):
        name = f"{signal.Signals(-code).name} ({name})"
    advice = (
        "If nobody killed it, memory ran out: lower num_workers, prefetch or batch_size."
        if -code == 9
        else crashed
    )
    return f"Worker process {process.pid} was killed by {name}.\n{advice}"


def _run_on_idle(idle: SimpleQueue[_Worker], task: Task) -> Callable[[], BuiltBatch]:
    one = idle.get()
    try:
        return one.run(task)
    finally:
        idle.put(one)


class _ProcessJob:
    def __init__(self, threads: WorkerThreads, idle: SimpleQueue[_Worker], task: Task) -> None:
        self._threads, self._idle, self.task = threads, idle, task

    def start(self) -> None:
        self._future = self._threads.submit(partial(_run_on_idle, self._idle, self.task))

    def wait(self, seconds: float) -> bool:
        return has_ended(self._future, seconds)

    def result(self) -> BuiltBatch:
        """Unpickled here, since a framework's arrays are made by the consuming thread."""
        try:
            return self._future.result()()
        finally:
            del self._future  # or the error's traceback would hold the error


class ProcessExecutor(ExecutorWithThreads):
    def __init__(
        self, builder: BatchBuilder, workers: int, buffers: BufferPool, options: WorkerOptions
    ) -> None:
        super().__init__(workers, patience=0.5)
        self._workers: list[_Worker] = []
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        self._builder, self._buffers, self._options = builder, buffers, options
        self._threads.on_stop.append(partial(_stop, self._workers))

    def start(self) -> None:
        # All are started before the first thread is, so that a fork copies none in mid-step.
        size = self._threads.size
        for number in range(1, size + 1):
            with starting(f"the DataLoader's worker process {number} of {size}", FEWER_WORKERS):
                self._workers.append(
                    _Worker(self._builder, self._buffers, self._options, number - 1)
                )
                self._workers[-1].start()
            self._idle.put(self._workers[-1])
        self._threads.start()

    def schedule(self, tasks: list[Task]) -> Sequence[Job]:
        return [_ProcessJob(self._threads, self._idle, task) for task in tasks]

    def check(self, patience: float = 0) -> None:
        for one in self._workers:
            if patience:
                one.process.join(patience / len(self._workers))
            if (code := one.process.exitcode) is not None:
                message = _exit_message(one.process, code, one.method)
                if (task := one.task) is not None:
                    first = self._builder.pipeline.name(task.indices[0])
                    message += (
                        f"\nIts batch starts with {first}, and has the "
                        f"dataset positions {task.indices.tolist()}."
                    )
                raise WorkerError(message) from None
