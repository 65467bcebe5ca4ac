"""Memory shared between processes. It has no name, so it cannot outlive them."""

from __future__ import annotations

import errno
import mmap
import os
import sys
import tempfile
from multiprocessing import context, reduction
from typing import Any

import numpy as np

from .types import Array

_WORTH_SHARING = 1 << 16
_READ_AND_WRITE = 0x0012019F  # Windows's FILE_GENERIC_READ and FILE_GENERIC_WRITE


class Descriptor:
    """A file descriptor that is closed when its last user lets go."""

    fd = -1  # if opening fails

    def __init__(self, fd: int) -> None:
        self.fd = fd

    @property
    def handle(self) -> int:
        """What the system itself knows the file by."""
        if sys.platform == "win32":
            import msvcrt

            return msvcrt.get_osfhandle(self.fd)
        return self.fd

    def __del__(self, close: Any = os.close) -> None:  # `os` may be gone at exit
        if self.fd >= 0:
            close(self.fd)


class AnonymousFile(Descriptor):
    """Not counted against /dev/shm. It can be pickled only for a process that is starting."""

    @classmethod
    def create(cls) -> AnonymousFile:
        try:
            return cls(os.memfd_create("gluon_records"))
        except (AttributeError, OSError):
            with tempfile.TemporaryFile(prefix="gluon_records") as file:
                return cls(os.dup(file.fileno()))

    def map(self, size: int) -> Array:
        """The first `size` bytes. The file grows as needed, and earlier maps stay valid."""
        try:
            return self._map(size)
        except OSError as error:
            if error.errno not in (errno.ENOMEM, errno.ENOSPC, errno.EFBIG):
                raise
            raise MemoryError(f"no {size:,} bytes of shared memory: {error.strerror}") from error

    def _map(self, size: int) -> Array:
        if os.fstat(self.fd).st_size < size:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(self.fd, 0, size)  # a full disk is an error here, not a SIGBUS
            elif sys.platform != "win32":  # Windows grows a file by mapping it
                os.ftruncate(self.fd, size)
        return np.frombuffer(mmap.mmap(self.fd, size), np.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        if sys.platform == "win32":
            return _adopt, (reduction.DupHandle(self.handle, _READ_AND_WRITE),)
        return _adopt, (reduction.DupFd(self.fd),)


def _adopt(duplicate: Any) -> AnonymousFile:
    handle = duplicate.detach()
    if sys.platform == "win32":
        import msvcrt

        handle = msvcrt.open_osfhandle(handle, os.O_RDWR)
    return AnonymousFile(handle)


def starting_a_process() -> bool:
    """Whether what is being pickled goes to a process that multiprocessing is spawning."""
    return context.get_spawning_popen() is not None


class SharedArray:
    """A read-only flat array that spawned processes map instead of unpickling a copy."""

    def __init__(self, array: Array) -> None:
        array.flags.writeable = False
        self.array = array
        self._file: AnonymousFile | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        array = self.array
        if array.nbytes < _WORTH_SHARING or not starting_a_process():
            return SharedArray, (array,)
        if self._file is None:
            file = AnonymousFile.create()
            shared = file.map(array.nbytes).view(array.dtype)
            shared[:] = array
            shared.flags.writeable = False
            self.array, self._file = shared, file
        return _attach, (self._file, array.nbytes, array.dtype)


def _attach(file: AnonymousFile, size: int, dtype: np.dtype[Any]) -> SharedArray:
    shared = SharedArray(file.map(size).view(dtype))
    shared._file = file
    return shared
