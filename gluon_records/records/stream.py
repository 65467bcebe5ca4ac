"""Reading records from a pipe, which has no size and no way back."""

from __future__ import annotations

import contextlib
import io
import os
import select
import stat
import sys

from ..errors import BadRecordError, Place
from ..storage.interface import Storage, StoredFile
from .checks import check_kind
from .framing import FIRST, FRAME_SIZE, MIDDLE, Frame, ends_here, read_record, wrong_length


def is_pipe(path: str) -> bool:
    with contextlib.suppress(OSError):
        return stat.S_ISFIFO(os.stat(path).st_mode)
    return False


class _Arrived(Storage):
    """The stream from byte `start`, as far as it has been read."""

    def __init__(self, name: str, start: int, data: bytearray) -> None:
        self.names, self.sizes, self._start, self._data = [name], [start + len(data)], start, data

    def read(self, file: int, offset: int, size: int) -> bytes:
        return bytes(self._data[offset - self._start : offset - self._start + size])

    def check_unchanged(self, file: int) -> None:
        """What was read cannot change."""


class PipeReader:
    """It never waits for more than the record that is asked for. Opening waits for a writer."""

    def __init__(self, path: str) -> None:
        self._path, self._pid, self._file = path, os.getpid(), io.FileIO(path)
        self._position, self._data = 0, bytearray()  # what has come from there on

    def close(self) -> None:
        self._file.close()

    def _await(self, size: int) -> bool:
        while (missing := size - len(self._data)) > 0 and (
            more := self._file.read(min(missing, 1 << 20))
        ):
            self._data += more
        return missing <= 0

    def _await_record(self) -> None:
        end = 0
        while self._await(end + FRAME_SIZE):
            part = Frame.parse(bytes(self._data[end : end + FRAME_SIZE]))
            end += part.extent
            if not (part.has_magic and self._await(end) and part.flag in (FIRST, MIDDLE)):
                return

    def _what_follows(self, end: int) -> bytes:
        """As much of the next frame as has come already."""
        if sys.platform == "win32":  # which cannot ask a pipe without waiting
            return bytes(self._data[end:])
        waiting = select.poll()
        waiting.register(self._file, select.POLLIN)
        if len(self._data) == end and waiting.poll(0):
            self._data += self._file.read(FRAME_SIZE)
        return bytes(self._data[end:])

    def read(self) -> bytes | None:
        if os.getpid() != self._pid:
            raise RuntimeError(
                f"{self._path} is a pipe, whose bytes would be split between this process and "
                f"process {self._pid}. Read it in one, and hand the records on."
            )
        self._await_record()
        if not self._data:
            return None
        file = StoredFile(_Arrived(self._path, self._position, self._data), 0)
        if not self._position:
            check_kind(file, indexed=True)
        try:
            payload, length, end = read_record(file, self._position)
            if not ends_here(payload, self._what_follows(end - self._position)):
                raise wrong_length(Place(self._path, None, self._position), length)
        except BadRecordError as error:
            problem = str(error).partition("\n")[0]
            remedy = "Check the program that writes to the pipe, and the file that it sends."
            raise type(error)(f"{problem}\n{remedy}", error.path, None, error.offset) from None
        del self._data[: end - self._position]
        self._position = end
        return payload
