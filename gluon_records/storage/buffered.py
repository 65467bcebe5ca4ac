"""Many small reads in a row, served from few large ones."""

from __future__ import annotations

from .interface import Storage, StoredFile

_BLOCK = 1 << 18


class _Buffered(Storage):
    def __init__(self, file: StoredFile) -> None:
        self.names, self.sizes = [file.path], [file.size]
        self._file, self._start, self._block = file, 0, b""

    def read(self, file: int, offset: int, size: int) -> bytes:
        skip = offset - self._start
        if not 0 <= skip <= len(self._block) - size:
            if size > _BLOCK // 8:  # a copy would cost more than the read
                return self._file.read(offset, size)
            self._start, self._block, skip = offset, self._file.read(offset, _BLOCK), 0
        return self._block[skip : skip + size]

    def check_unchanged(self, file: int) -> None:
        self._file.check_unchanged()


def buffered(file: StoredFile) -> StoredFile:
    """The same file with a read buffer. Only one thread may use it."""
    return StoredFile(_Buffered(file), 0)
