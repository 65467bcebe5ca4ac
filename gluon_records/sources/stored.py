"""The base of the sources whose samples lie in files."""

from __future__ import annotations

from typing import Any, Protocol

from ..base.types import Array
from ..errors import Place
from ..storage.interface import Storage
from .source import Source

Ranges = tuple[Array, Array, Array]  # files, offsets and sizes


class Container(Protocol):
    """Numbered rows in the files of a storage: a `Catalog` of records, or an `ImageTable`."""

    storage: Storage

    def __len__(self) -> int: ...

    @property
    def keys(self) -> Array: ...

    @property
    def fingerprints(self) -> list[tuple[int, int, int]]:
        """The same for a copy of the files on another machine."""

    @property
    def digests(self) -> list[int | None]:
        """For each file, a number for its rows' checksums, or None. Empty if none has any."""

    @property
    def identity(self) -> object:
        """Equal only for the same rows of the same files, or None if that cannot be told."""

    def place(self, row: int) -> Place: ...

    def source_paths(self, rows: Array) -> list[str | None] | None: ...

    def ranges(self, rows: Array) -> Ranges:
        """What reading these rows asks of the storage."""

    def prefetch(self, rows: Array) -> None: ...

    def check_unchanged(self) -> None: ...


class StoredSource(Source):
    """Row i is row i of its `container`."""

    container: Container

    def __len__(self) -> int:
        return len(self.container)

    def name(self, row: int) -> str:
        return str(self.container.place(row))

    @property
    def keys(self) -> Array:
        return self.container.keys

    def paths(self, rows: Array) -> list[str | None] | None:
        return self.container.source_paths(rows)

    def stored_rows(self, rows: Array) -> list[tuple[Any, Array]]:
        return [(self, rows)]

    def stored_sources(self) -> list[Any]:
        return [self]

    def with_stored_sources(self, sources: list[Any]) -> Source:
        return sources[0]

    @property
    def fingerprints(self) -> list[Any]:
        return self.container.fingerprints

    def rows_to_fetch(self, rows: Array) -> Array:
        """Return those of the rows that are going to be read whole."""
        return rows

    def prefetch(self, rows: Array) -> None:
        """Ask the disk for rows that will be wanted soon. A remote storage is told otherwise."""
        if not self.container.storage.is_remote and len(rows := self.rows_to_fetch(rows)):
            self.container.prefetch(rows)
