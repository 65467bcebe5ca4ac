"""Positional reads from one file, safe across threads and processes."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import weakref
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from .. import native
from ..base.shared_memory import Descriptor
from ..base.types import Array, FilePath
from ..errors import RecordError, file_error

_REOPEN = "Leave the file alone while it is being read, and open it again to get the new contents."

# The files that hold a descriptor, oldest first.
_holders: deque[weakref.ref[RecordFile]] = deque()


def absolute(path: FilePath) -> str:
    # Not os.path.abspath, which resolves ".." wrongly after a symbolic link.
    return str(Path(os.fsdecode(path)).absolute())


def descriptor_budget() -> int:
    if sys.platform == "win32":
        return 128
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 256 if limit < 0 else min(256, limit // 4)


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ino


class _Handle(Descriptor):
    def __init__(self, fd: int) -> None:
        super().__init__(fd)
        self.pid = os.getpid()
        self._seeking = threading.Lock()

    def read(self, offset: int, size: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self.fd, size, offset)
        with self._seeking:
            os.lseek(self.fd, offset, os.SEEK_SET)
            return os.read(self.fd, size)


class RecordFile:
    """A file as it was when first opened. Each process opens its own handle on first use.

    Not a memory map: a file cut short under a map kills the process, where a read gives an error.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = absolute(path)
        self._identity = _identity(os.stat(self.path))
        self.size = self._identity[0]
        self._handle: _Handle | None = None
        if not os.path.isfile(self.path):
            raise file_error(self.path, "is not a regular file", "Give the path of a .rec file.")

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_handle": None}

    def _open(self) -> _Handle:
        handle = self._handle
        if handle is None or handle.pid != os.getpid():
            self.check_unchanged()
            handle = self._handle = _Handle(
                os.open(self.path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
            )
            _holders.append(weakref.ref(self))
            if len(_holders) > descriptor_budget():
                oldest = _holders.popleft()()
                if oldest is not None:
                    oldest._handle = None  # a thread in mid-read keeps it open until it is done
        return handle

    def lend(self) -> tuple[Descriptor, tuple[int, int, int]]:
        """An open descriptor; and its number, the size and the time that the file must keep."""
        handle = self._open()
        return handle, (handle.fd, *self._identity[:2])

    def check_unchanged(self) -> None:
        """Call this after reading and before trusting what was read."""
        try:
            now = _identity(os.stat(self.path))
        except FileNotFoundError:
            raise file_error(self.path, "was moved or deleted while open", _REOPEN) from None
        if now == self._identity:
            return
        if now[2] != self._identity[2]:
            change = "replaced"
        elif now[0] < self.size:
            change = f"shortened from {self.size:,} to {now[0]:,} bytes"
        else:
            change = "modified"
        raise file_error(self.path, f"was {change} while open", _REOPEN)

    def read(self, offset: int, size: int) -> bytes:
        """Fewer than `size` bytes come only at the end of the file."""
        handle = self._open()
        try:
            data = handle.read(offset, size)
            while len(data) < size and (more := handle.read(offset + len(data), size - len(data))):
                data += more
        except OSError as error:
            raise RecordError(
                f"{self.path} cannot be read at byte {offset:,}: {error.strerror}.\n"
                "Check the disk or network share that holds it.",
                self.path,
                offset=offset,
            ) from error
        return data

    def read_spans(self, offsets: Array, sizes: Array) -> tuple[Array, Array]:
        """A block that holds the spans back to back, and how much of each could be read."""
        block = np.empty(int(sizes.sum()), np.uint8)
        got = np.empty(len(sizes), np.int64)
        if native.core:
            handle = self._open()
            native.core.read_spans(handle.fd, offsets, sizes, block, got)
            return block, got
        view, at = block.data, 0
        for slot, (offset, size) in enumerate(zip(offsets.tolist(), sizes.tolist())):
            data = self.read(offset, size)
            view[at : at + len(data)] = data
            got[slot] = len(data)
            at += size
        return block, got

    def expect_spans(self, offsets: Array, sizes: Array) -> None:
        """Ask the kernel to start reading the spans, all at once, where it can be asked."""
        handle = self._open()
        if native.core:
            native.core.expect_spans(handle.fd, offsets, sizes)
        elif hasattr(os, "posix_fadvise"):
            with contextlib.suppress(OSError):
                for offset, size in zip(offsets.tolist(), sizes.tolist()):
                    os.posix_fadvise(handle.fd, offset, size, os.POSIX_FADV_WILLNEED)
