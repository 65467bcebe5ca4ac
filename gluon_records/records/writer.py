"""Writing a .rec file and its index."""

from __future__ import annotations

import contextlib
import io
import os
import threading

from ..base.types import FilePath
from ..errors import Key, RecordError, file_error
from ..storage import appends, marker
from . import filenames, sum_file
from .framing import frame
from .sidecars import first_bytes


def own_sidecars(path: FilePath) -> list[str]:
    """The files that we wrote about a .rec file's contents, and that go when it is replaced."""
    sums, names = sum_file.sum_path(path), filenames.names_path(path)
    own = [sums] * sum_file.is_ours(sums) + [names] * filenames.is_ours(names)
    if marker.can_be_appended_to(name := os.fsdecode(path)):
        mark, history = marker.marker_path(name), appends.history_path(name)
        own += [mark] * (first_bytes(mark, len(marker.MAGIC)) == marker.MAGIC)
        own += [history] * os.path.isfile(history)
    return own


def write_all(file: io.FileIO, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[file.write(view) :]


class Writer:
    """Unbuffered: a failure shows at the write that met it, and a forked child has nothing to
    flush a second time. Threads may share a writer; processes may not."""

    def __init__(self, path: str, index_path: str | None = None) -> None:
        self.path = path
        self.position = 0
        self._index_size = 0
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._failed = False
        self._keys: set[str] = set()
        self._files: list[io.FileIO] = []
        # Nothing is emptied unless both open, and then the index first: an old one must never
        # stand beside new records.
        for name in filter(None, (path, index_path)):
            self._files.append(io.FileIO(name, "a"))
        for name in own_sidecars(path):
            os.unlink(name)
        for file in reversed(self._files):
            if os.path.isfile(file.name):
                file.truncate(0)

    def check_owner(self) -> None:
        if os.getpid() != self._pid:
            raise RuntimeError(
                f"the writer of {self.path} belongs to process {self._pid}, not to another "
                "process. Send the records to that one, or give each process its own file."
            )

    def write(self, payload: bytes, key: Key | None = None) -> int:
        """Append a record, index it if it has a key, and return its offset."""
        self.check_owner()
        record = frame(payload)
        with self._lock:
            self._check_whole()
            offset = self.position
            line = b"" if key is None else self._index_line(key, offset)
            try:
                write_all(self._files[0], record)
                write_all(self._files[-1], line)
            except OSError as error:
                # Cut into the last record: that marks the file as incomplete, even on a full disk.
                self._failed = True
                self._cut_at(max(0, offset - 4))
                message = f"{error.strerror}. The file is incomplete: make room and write it again"
                raise OSError(error.errno, message, self.path) from None
            except BaseException:
                self._cut_at(offset)
                raise
            self.position += len(record)
            self._index_size += len(line)
            if key is not None:
                self._keys.add(str(key))
        return offset

    def _index_line(self, key: Key, offset: int) -> bytes:
        text = str(key)
        if text in self._keys:
            raise RecordError(
                f"{self.path} already has a record with the duplicate key {key!r}.\n"
                "Give each record a key of its own.",
                self.path,
                key,
            )
        if not text or text != text.strip() or any(mark in text for mark in "\t\r\n"):
            raise ValueError(
                f"the key {key!r} would not survive in the index of {self.path}. Use a key that is "
                "not empty, with no tab or line break in it and no space around it."
            )
        return f"{text}\t{offset}\n".encode(errors="surrogateescape")

    def _cut_at(self, position: int) -> None:
        for file, size in zip(self._files, (position, self._index_size)):
            with contextlib.suppress(OSError):
                file.truncate(size)

    def _check_whole(self) -> None:
        if self._failed:
            raise file_error(self.path, "is incomplete: an earlier write failed", "Write it again.")

    def close(self) -> None:
        for file in self._files:
            file.close()

    def __del__(self) -> None:
        self.close()
