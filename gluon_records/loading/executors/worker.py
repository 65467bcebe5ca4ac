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
from typing import Any, NamedTuple

from ...base.resources import starting
from ...base.rng import set_salt
from ...base.shared_memory import AnonymousFile
from ...errors import annotate
from ..seeding import seed_generators
from . import libraries
from .interface import FEWER_WORKERS
from .transport import Arena, Failure, SerializedBatch

FORK_ADVICE = (
    "\nOr call multiprocessing.set_start_method('fork') at the start of the program. That was the "
    "default on Linux until Python 3.14 made it 'forkserver'."
) * (sys.platform == "linux")


class Shipped(NamedTuple):
    """Stands for a pickle of this size, at the start of the shared file."""

    size: int


def main(connection: Connection, file: AnonymousFile, init: Any, lifeline: Connection) -> None:
    gc.disable()
    _leave_parent()
    arena = Arena(file)
    failure: Failure | None = None
    try:
        with starting("a thread in a worker process of the DataLoader", FEWER_WORKERS):
            _end_with_parent(lifeline)
        builder, setup, prepare = _unpacked(init.contents, arena)
        if setup:
            setup()
        libraries.use_one_thread()
        libraries.share_generators()
        if prepare:
            prepare()
    except Exception as error:
        annotate(error, "While starting a worker process")
        failure = Failure(error)
    gc.freeze()  # the parent's garbage is not ours to finalise, nor its pages to copy
    gc.enable()
    with contextlib.suppress(EOFError, OSError):
        while True:
            task, lent = connection.recv()
            reply: SerializedBatch | Failure | None = failure
            arena.reset(lent)
            if reply is None:
                try:
                    if not builder.builtin:
                        seed_generators(task)
                    reply = arena.pack(builder.build(task, arena.empty))
                    reply = reply._replace(is_in_use=arena.is_in_use)
                except BaseException as error:
                    reply = Failure(error)
            _flush_prints()
            connection.send(reply)


def _unpacked(contents: Any, arena: Arena) -> Any:
    if not isinstance(contents, Shipped):
        return contents
    try:
        return pickle.loads(arena.span(0, contents.size).tobytes())
    except (AttributeError, ImportError) as error:
        annotate(
            error,
            "Unless a worker is forked, your code must be importable. Move it from a notebook or a "
            f"`__main__` block to the top of a module, or pass thread_pool=True.{FORK_ADVICE}",
        )
        raise


def _flush_prints() -> None:
    """A worker is ended by a kill, which would lose them."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def _leave_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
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
