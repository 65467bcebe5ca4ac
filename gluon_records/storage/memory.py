"""A small file whose bytes are in memory."""

from __future__ import annotations

from .interface import Storage, StoredFile
from .marker import Marker


class MemoryStorage(Storage):
    def __init__(self, name: str, data: bytes) -> None:
        self.names, self.sizes, self._data = [name], [len(data)], data

    def read(self, file: int, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]

    def check_unchanged(self, file: int) -> None:
        """It cannot change."""


def kept_in(marker: Marker, suffix: str, name: str) -> StoredFile | None:
    """Return a file that the marker names, as it was before the append. None if there was none."""
    text = marker.beside[suffix]
    return None if text is None else StoredFile(MemoryStorage(name, text.encode("latin-1")), 0)
