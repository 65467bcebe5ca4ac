"""The one lock between processes.

It belongs to the process that took it. So a forked child never holds it, even through an inherited
descriptor, and the system releases it when that process dies.
"""

from __future__ import annotations

import contextlib
import errno
import io
import os
import sys
import threading
import time
from collections.abc import Iterator

import portalocker
from portalocker import portalocker as lockers

from .forking import in_forked_child
from .interrupts import HeldInterrupts
from .types import FilePath

_PAUSE = 0.0002  # seconds between attempts

if sys.platform == "win32":
    _locker = lockers.MsvcrtLocker()
else:
    import fcntl

    class _LockfLocker(lockers.PosixLocker):
        """A fork would inherit the default, `flock`, which portalocker 3's LockfLocker uses too."""

        locker = staticmethod(fcntl.lockf)

    _locker = _LockfLocker()

_thread_locks: dict[str, threading.Lock] = {}  # by real path
in_forked_child(_thread_locks.clear)


def _try_lock(fd: int) -> bool:
    try:
        _locker.lock(fd, portalocker.LOCK_EX | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        return False
    except portalocker.LockException as error:
        raise OSError(errno.ENOLCK, f"files cannot be locked there: {error.strerror}") from error
    return True


@contextlib.contextmanager
def locked_descriptor(fd: int, *, patience: float) -> Iterator[bool]:
    """Yields whether the lock was free within `patience` seconds.

    It keeps out no thread of this process, and closing any descriptor of the file releases it.
    """
    deadline = time.monotonic() + patience
    while not (is_held := _try_lock(fd)) and time.monotonic() < deadline:
        time.sleep(_PAUSE)
    try:
        yield is_held
    finally:
        if is_held:
            _locker.unlock(fd)


def _open_or_create(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


@contextlib.contextmanager
def locked_file(path: FilePath, *, patience: float) -> Iterator[io.FileIO]:
    """Yields the file, made if need be, and keeps out other threads as well as other processes.

    Raises `BlockingIOError` if it stays locked for `patience` seconds, and another `OSError` where
    the file system has no locks.
    """
    taken = BlockingIOError(errno.EAGAIN, "it is locked by another process", os.fspath(path))
    among_threads = _thread_locks.setdefault(os.path.realpath(path), threading.Lock())
    with contextlib.ExitStack() as stack:
        with HeldInterrupts():
            if not among_threads.acquire(timeout=patience):
                raise taken
            stack.callback(among_threads.release)
            file = stack.enter_context(open(path, "r+b", buffering=0, opener=_open_or_create))
            if not stack.enter_context(locked_descriptor(file.fileno(), patience=patience)):
                raise taken
        if os.fstat(file.fileno()).st_nlink == 0:  # its holder has just deleted it
            raise taken
        yield file
