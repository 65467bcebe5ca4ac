"""What the library asks of any place that holds files."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.types import Array


class LentFiles(NamedTuple):
    """What lets the extension read files by itself, without the GIL."""

    table: Array  # of structs.FILE
    paths: bytes  # with a NUL after each. A file without one cannot change
    owner: object  # keeps the descriptors open
    # Rows of (file, offset) in order, and a buffer for each. With these, no file is opened.
    held: tuple[Array, tuple[Any, ...]] | None = None
    tally: Array | None = None  # the extension adds to it: all its reads, and the slow ones


class Storage(ABC):
    """Some files, numbered from 0, as they were when it was made.

    Threads and forked processes share one, and it is pickled for spawned ones.
    """

    names: list[str]
    sizes: list[int]
    is_remote = False  # whether each read is a request, so that few should be made

    @abstractmethod
    def read(self, file: int, offset: int, size: int) -> bytes:
        """Fewer than `size` bytes come only where the file, at its size in `sizes`, ends."""

    @abstractmethod
    def check_unchanged(self, file: int) -> None:
        """Raise a `RecordError` if the file has changed. It is called after reading."""

    def is_appended(self, file: int) -> bool:
        """Whether a writer has gone on past its size in `sizes`.

        The files beside it may then have entries for records that are no part of it.
        """
        return False

    def check_all_unchanged(self) -> None:
        """It is called at the end of an epoch."""
        for file in range(len(self.sizes)):
            self.check_unchanged(file)

    @property
    def has_cache(self) -> bool:
        """Whether what it fetches is kept on a local disk."""
        return False

    @property
    def fetcher(self) -> Any:
        """The `Fetcher` that reads ahead. Only a storage that `is_remote` has one."""
        raise NotImplementedError

    @property
    def versions(self) -> list[Any] | None:
        """For each file, a value that changes when the file does. None if there is none."""
        return None

    def location(self, file: int) -> str:
        """The path or URL that opens the file again. Unlike its name, it includes any login."""
        return self.names[file]

    def beside(self, file: int, suffix: str, cut: int, loss: str) -> StoredFile | None:
        """The file whose name has `suffix` for the extension and the `cut` characters before it.

        None if there is none. `loss` says what the user then goes without. Unless it is "", it is
        given in a warning if a server refuses to say whether the file exists.
        """
        return None

    @property
    def is_slow(self) -> bool:
        """Whether reads wait so long that it pays to `hold` many at once."""
        return False

    def hold(self, files: Array, offsets: Array, sizes: Array) -> Storage:
        """The same files, with these ranges in memory. They may reach past a file's end."""
        return self

    def read_ranges(self, file: int, offsets: Array, sizes: Array) -> Array:
        """The ranges back to back. All lie inside the file."""
        ranges = zip(offsets.tolist(), sizes.tolist())
        return np.frombuffer(bytearray().join(self.read(file, *one) for one in ranges), np.uint8)

    def prefetch(self, files: Array, offsets: Array, sizes: Array) -> None:
        """These ranges will be read soon."""
        return

    def lend(self) -> LentFiles | None:
        """None if every read has to go through the methods above."""
        return None


class StoredFile(NamedTuple):
    storage: Storage
    number: int

    @property
    def path(self) -> str:
        return self.storage.names[self.number]

    @property
    def size(self) -> int:
        return self.storage.sizes[self.number]

    def read(self, offset: int, size: int) -> bytes:
        return self.storage.read(self.number, offset, size)

    def check_unchanged(self) -> None:
        self.storage.check_unchanged(self.number)

    @property
    def is_appended(self) -> bool:
        return self.storage.is_appended(self.number)

    @property
    def location(self) -> str:
        return self.storage.location(self.number)

    def beside(self, suffix: str, cut: int = 0, loss: str = "") -> StoredFile | None:
        return self.storage.beside(self.number, suffix, cut, loss)


class StoredFiles(Sequence[StoredFile]):
    """Made as they are asked for, since there may be millions."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def __len__(self) -> int:
        return len(self._storage.sizes)

    def __getitem__(self, number: Any) -> Any:
        return StoredFile(self._storage, range(len(self))[number])
