"""One worker process, as its parent sees it."""

from __future__ import annotations

import contextlib
import io
import multiprocessing
import pickle
import signal
import sys
import weakref
from collections.abc import Iterator
from functools import partial
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from multiprocessing.reduction import ForkingPickler
from typing import Any, Callable

import numpy as np

from ...base.forking import in_forked_child
from ...base.shared_memory import AnonymousFile
from ...engine.batch import Batch
from ...engine.task import Task
from ..buffers import BufferPool
from . import worker
from .interface import WorkerError
from .loans import Heir, Loans, forking
from .transport import Failure

_WINDOWS_FAULTS = 0xC0000000  # exit codes from here on stand for crashes
_workers: weakref.WeakSet[WorkerProcess] = weakref.WeakSet()


def _disown_workers() -> None:
    """A forked child must neither keep its parent's workers alive nor end them as it exits."""
    for one in _workers:
        one.lifeline.close()
        getattr(multiprocessing.process, "_children", set()).discard(one.process)


in_forked_child(_disown_workers)


class _WorkerInit:
    """What a worker needs. A forked one inherits it; for a spawned one it goes in a shared file.

    In multiprocessing's own pipe, a large pickle blocks the parent for good if the child dies
    before reading it, as it does in a script without a `__main__` guard.
    """

    def __init__(self, contents: Any, method: str = "") -> None:
        self.contents, self._method = contents, method

    def __reduce__(self) -> tuple[Any, ...]:
        stream = io.BytesIO()
        # Kept until the process starts, with what it has pickled: a `torch.Generator` makes a
        # tensor for its state, whose descriptor is passed on only then.
        self._pickler = ForkingPickler(stream)
        try:
            self._pickler.dump(self.contents)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise TypeError(
                f"Worker processes start by {self._method!r} here, so the dataset, its "
                f"transforms and batchify_fn must be picklable: {error}. In the place of a lambda "
                "or a nested function, define a function or a class at the top of a module, or "
                f"pass thread_pool=True.{worker.FORK_ADVICE}"
            ) from error
        data = np.frombuffer(stream.getbuffer(), np.uint8)
        self._file = AnonymousFile.create()  # which has to stay open until the process starts
        self._file.map(len(data))[:] = data
        return _WorkerInit, (worker.Shipped(self._file, len(data)),)


@contextlib.contextmanager
def _children_ignore_ctrl_c(method: str) -> Iterator[None]:
    """A terminal sends Ctrl-C to a child too, which would die of it while it imports."""
    # A fork server would pass the mask on to all of the program's later processes.
    if sys.platform == "win32" or method == "forkserver":
        yield
        return
    if method == "spawn":
        resource_tracker.ensure_running()  # whose start clears the mask
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class WorkerProcess:
    """One thread at a time may call `run` or `dismiss`. `task` is the batch that it is making."""

    def __init__(
        self, assignment: worker.Assignment, number: int, method: str, buffers: BufferPool
    ) -> None:
        self.method, self._buffers = method, buffers
        self.task: Task | None = None
        self._loans, self._heir = Loans.reused(buffers.shared_files), Heir()
        self._is_killed = self._is_dismissed = False
        context: Any = multiprocessing.get_context(method)
        self._connection, self._theirs = context.Pipe()
        self._their_lifeline, self.lifeline = context.Pipe(duplex=False)
        init = _WorkerInit((assignment, number), method)
        self.process: BaseProcess = context.Process(
            target=worker.main,
            args=(self._theirs, self._loans.file, init, self._their_lifeline),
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
            with _children_ignore_ctrl_c(self.method), forking(self._heir):
                self.process.start()
        finally:
            current.daemon = was_daemon
            self._theirs.close()
            self._their_lifeline.close()

    def run(self, task: Task) -> Callable[[], Batch]:
        """Have it make a batch, and return the function that unpickles that."""
        self.task = task
        try:
            if self._is_dismissed:  # its file may be another worker's by now
                raise EOFError
            self._connection.send((task, self._loans.spans))
            while not self._connection.poll(0.25):
                if self._is_killed:
                    raise EOFError
            reply = self._connection.recv()
        except (EOFError, OSError):
            raise WorkerError(f"Worker process {self.process.pid} is out of reach") from None
        self.task = None
        if isinstance(reply, Failure):
            raise reply.error()
        buffers = self._loans.take(reply, self._buffers.empty)
        return partial(pickle.loads, reply.pickled, buffers=buffers)

    def dismiss(self) -> None:
        """Ask it to exit."""
        self._is_dismissed = True
        with contextlib.suppress(OSError):  # it has died
            self._connection.send(None)

    def kill(self) -> None:
        self._is_killed = True
        self.lifeline.close()  # ends one whose start was interrupted before its pid was known
        if self.process.pid is not None:
            self.process.kill()

    def reap(self, seconds: float) -> None:
        """Wait for its end, after `kill`. If no thread uses its file, that is kept for another."""
        if self.process.pid is not None:
            self.process.join(seconds)
        self._heir.has_ended = True
        if self._is_dismissed and self.process.exitcode is not None:
            self._buffers.shared_files.append(self._loans)
            del self._loans


def exit_message(process: BaseProcess, code: int, method: str) -> str:
    """How a worker has died, and what to do about it."""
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
