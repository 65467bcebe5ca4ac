"""Bytes that were made in memory, and are read as a file is."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from .. import native
from ..base.shared_memory import AnonymousFile
from ..native.structs import FILE
from .interface import LentFiles, Storage


class AnonymousStorage(Storage):
    """One file that nobody writes to any more. `name` is only for messages.

    Worker processes share its memory. It can be pickled only for one that is starting.
    """

    def __init__(self, name: str, file: AnonymousFile) -> None:
        size = os.fstat(file.fd).st_size
        self.names, self.sizes = [name], [size]
        self._file, self._bytes = file, file.map(size)
        self._lent = LentFiles(np.array([(file.handle, 0, size, 0, 0)], FILE), b"\0", file)

    def __reduce__(self) -> tuple[Any, ...]:
        return AnonymousStorage, (self.names[0], self._file)

    def read(self, file: int, offset: int, size: int) -> bytes:
        return self._bytes[offset : offset + size].tobytes()

    def check_unchanged(self, file: int) -> None:
        """No other program can reach it."""

    def lend(self) -> LentFiles | None:
        return self._lent if native.core else None
