"""What runs inside a worker process."""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import signal
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any, Callable, NamedTuple

from ...base.resources import starting
from ...base.rng import set_salt
from ...base.shared_memory import AnonymousFile
from ...engine.route import Route
from ...errors import annotate
from ..generators import HeldGenerators, find_generators
from ..seeding import WorkerSeeding
from . import libraries
from .interface import FEWER_WORKERS, Preparation
from .transport import Arena, Failure, SerializedBatch

FORK_ADVICE = (
    "\nOr call multiprocessing.set_start_method('fork') at the start of the program. That was the "
    "default on Linux until Python 3.14 made it 'forkserver'."
) * (sys.platform == "linux")


class Assignment(NamedTuple):
    """What all the workers of an executor are given."""

    route: Route
    setup: Callable[[], Any] | None
    prepare: Preparation | None
    held: HeldGenerators | None = None  # if the parent could look for them, once for all

    def find_generators(self) -> HeldGenerators:
        runs_users_code = self.prepare is not None and self.prepare.runs_users_code
        if self.route.builtin and not runs_users_code:
            return find_generators()
        return find_generators(self.route, self.prepare)


class Shipped(NamedTuple):
    """Stands for a pickle of this size, in a file of its own."""

    file: AnonymousFile
    size: int


def main(connection: Connection, file: AnonymousFile, init: Any, lifeline: Connection) -> None:
    """Answer each task with a batch or a failure, until None comes in the place of a task."""
    gc.disable()
    _leave_parent()
    arena = Arena(file)
    failure: Failure | None = None
    try:
        with starting("a thread in a worker process of the DataLoader", FEWER_WORKERS):
            _end_with_parent(lifeline)
        route, seeding = _prepared(*_unpacked(vars(init).pop("contents")))
    except Exception as error:
        annotate(error, "While starting a worker process")
        failure = Failure(error)
    gc.freeze()  # the parent's garbage is not ours to finalise, nor its pages to copy
    gc.enable()
    with contextlib.suppress(EOFError, OSError):
        while request := connection.recv():
            task, lent = request
            reply: SerializedBatch | Failure | None = failure
            arena.reset(lent)
            if reply is None:
                try:
                    if not route.builtin:
                        seeding.seed(task)
                    reply = arena.pack(route.load(task, arena.empty))
                    reply = reply._replace(is_in_use=arena.is_in_use)
                except BaseException as error:
                    reply = Failure(error)
            _flush_prints()
            connection.send(reply)


def _prepared(assignment: Assignment, number: int) -> tuple[Route, WorkerSeeding]:
    route, setup, prepare, held = assignment
    if setup:
        setup()
    libraries.use_one_thread()
    seeding = WorkerSeeding(held or assignment.find_generators())
    pipeline = prepare(number, seeding) if prepare else None
    return route if pipeline is None else route._replace(pipeline=pipeline), seeding


def _unpacked(contents: Any) -> Any:
    if not isinstance(contents, Shipped):
        return contents
    try:
        return pickle.loads(contents.file.map(contents.size).data)
    except (AttributeError, ImportError) as error:
        annotate(
            error,
            "Unless a worker is forked, your code must be importable. Move it from a notebook or a "
            f"`__main__` block to the top of a module, or pass thread_pool=True.{FORK_ADVICE}",
        )
        raise


def _flush_prints() -> None:
    """A worker may be ended by a kill, which would lose them."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def _leave_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # not the parent's checkpoint handler
    set_salt(0)  # every batch is seeded here


def _end_with_parent(lifeline: Connection) -> None:
    """Nothing is ever sent on `lifeline`, so it stirs only when the parent's end is closed."""
    if sys.platform == "linux":
        import fcntl

        # The kernel's signal reaches even a worker that is stuck with the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        with contextlib.suppress(OSError):
            lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
