"""A block of memory that a process shares with its workers, and on Linux with the other ranks.

It has no name in any file system, so it goes with the last process that uses it.
"""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any

from .file_lock import locked_descriptor
from .forking import in_forked_child
from .interrupts import HeldInterrupts
from .shared_memory import AnonymousFile

_PATIENCE = 2.0  # seconds; a process that was stopped may hold the lock for good
_PEER = struct.Struct("iII")  # struct ucred: pid, uid and gid
# A file's lock belongs to a process. It keeps out no thread, and closing any descriptor of the file
# releases it. Hence a second lock, and one object for each block.
_among_threads = threading.Lock()
_by_name: weakref.WeakValueDictionary[str, SharedBlock] = weakref.WeakValueDictionary()


def _start_afresh() -> None:
    global _among_threads
    _among_threads = threading.Lock()


in_forked_child(_start_afresh)


def memory_barrier() -> None:
    """No read or write passes this, on a processor that reorders them, as Arm does.

    Python has no fence. Releasing a lock and then acquiring it has the effect of one.
    """
    lock = threading.Lock()
    lock.acquire()
    lock.release()
    lock.acquire()


class SharedBlock:
    """It starts as zeros, and takes memory only where it is written to.

    It can be pickled only for a process that is starting.
    """

    def __init__(self, size: int, file: AnonymousFile | None = None) -> None:
        self._file, self._was_free = file or AnonymousFile.create(), True
        if sys.platform != "win32":  # where mapping grows the file
            with contextlib.suppress(OSError):  # `map` meets the same limit, and explains it
                os.ftruncate(self._file.fd, size)
        self.memory = self._file.map(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedBlock, (len(self.memory), self._file)

    def commit(self, start: int, size: int) -> None:
        """Call it before writing there. Lack of room is then an `OSError`, and not a SIGBUS."""
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(self._file.fd, start, size)

    @contextlib.contextmanager
    def locked(self) -> Iterator[bool]:
        """Yields whether the lock was acquired in time. The system releases a dead process's."""
        with HeldInterrupts(), _among_threads:
            # Once waiting has failed, it is not tried again until the lock has been free.
            patience = _PATIENCE if self._was_free else 0
            with locked_descriptor(self._file.fd, patience=patience) as is_held:
                self._was_free = is_held
                yield is_held


def named_block(name: str, size: int, join: bool) -> SharedBlock:
    """A new block that this user's other processes can join, or with `join` one that exists.

    Its creator binds an abstract socket of that name, which tells the others its process id.
    Nothing is ever sent or accepted. Raises `OSError` where that cannot be done.
    """
    if sys.platform != "linux" or not hasattr(os, "memfd_create"):
        raise OSError("that needs Linux, and a Python with os.memfd_create")
    name = f"gluon_records-{os.getuid()}-{name}"
    if join and (block := _by_name.get(name)):
        return block
    file, sign = AnonymousFile(os.memfd_create(name)), socket.socket(socket.AF_UNIX)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(sign.close)
        block = SharedBlock(size, file)
        try:
            sign.bind("\0" + name)
        except OSError:
            if not join:
                raise
            block = SharedBlock(size, _file_of_creator(name))
        else:
            sign.listen(socket.SOMAXCONN)
            weakref.finalize(block, on_failure.pop_all().close)
    _by_name[name] = block
    return block


def _file_of_creator(name: str) -> AnonymousFile:
    deadline = time.monotonic() + _PATIENCE
    with socket.socket(socket.AF_UNIX) as asking:
        asking.settimeout(_PATIENCE)
        # Its creator may be between `bind` and `listen`.
        while asking.connect_ex("\0" + name):
            if time.monotonic() > deadline:
                raise OSError("the process that made it does not answer")
            time.sleep(0.001)
        pid, user, _ = _PEER.unpack(
            asking.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER.size)
        )
    wanted = f"/memfd:{name} (deleted)"
    for entry in os.listdir(f"/proc/{pid}/fd") if user == os.getuid() else ():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(path := f"/proc/{pid}/fd/{entry}") == wanted:
                file = AnonymousFile(os.open(path, os.O_RDWR))
                if os.readlink(f"/proc/self/fd/{file.fd}") == wanted:  # its number may be reused
                    return file
    raise OSError("the process that made it is out of reach")
