"""Verifying records against the checksums in the .sum beside their file."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from ..base.shared_memory import SharedArray
from ..base.shell import quoted
from ..base.types import Array
from ..errors import BadRecordError, Place
from ..storage.interface import StoredFile
from .checks import sampled, spread, starts_record
from .framing import read_record
from .sum_file import (
    BLOCK_SIZE,
    BlockTable,
    SumTable,
    UnusableSums,
    crc32,
    read_table,
    sum_suffix,
)

CHANGED = "does not match its checksum, so its bytes have changed"
NO_OFFSETS = np.empty(0, np.int64)
_FIRST_SAMPLE, _SECOND_SAMPLE = 3, 16


def renew(rec_path: str) -> str:
    return f"gluon-records checksum {quoted(rec_path)}"


def changed(place: Place) -> BadRecordError:
    return place.error(
        CHANGED,
        "Copy the file again, or let the DataLoader replace the record with on_error='skip'. If "
        f"the change was meant, accept it with: {renew(place.path)} --force",
    )


def sum_beside(file: StoredFile, loss: str = "") -> StoredFile | None:
    return file.beside(sum_suffix(file.path), loss=loss)


def _differs(file: StoredFile, table: SumTable, row: int) -> bool:
    """Whether a record fails its checksum. Only the first block of a large one is compared."""
    offset = int(table.offsets[row])
    position = table.blocks.position(offset)
    try:
        if position is None:
            return crc32(read_record(file, offset).payload) != table.sums[row]
        head = read_record(file, offset, limit=BLOCK_SIZE).payload
    except BadRecordError:
        return True
    return crc32(head) != int.from_bytes(table.file.read(position, 4), "little")


def _check_belonging(file: StoredFile, table: SumTable, listed: Array) -> None:
    """A few records that differ are damage, which is left for the reads that meet it."""
    if table.rec_size != file.size:
        raise UnusableSums(
            f"describes a file of {table.rec_size:,} bytes, but {file.path} has {file.size:,}"
        )
    unknown = listed[~table.find(listed)[1]]
    if any(
        starts_record(file, int(at)) for at in unknown[sampled(file, len(unknown), 8)] if at >= 0
    ):
        raise UnusableSums(f"describes other records than those of {file.path}")
    count = len(table.offsets)
    if any(_differs(file, table, row) for row in sampled(file, count, _FIRST_SAMPLE)):
        differing = [_differs(file, table, row) for row in spread(count, _SECOND_SAMPLE)]
        if sum(differing) > max(1, len(differing) // 2):
            raise UnusableSums(
                f"describes other contents: {sum(differing)} of {len(differing)} records tried "
                f"in {file.path} differ from it"
            )


def open_sums(file: StoredFile, listed: Array, thorough: bool = False) -> SumTable | None:
    """The file's checksums, if it has any. `listed` are the offsets in its index.

    Raises `UnusableSums`, with the whole message, if they are damaged or another file's.
    """
    if not (stored := sum_beside(file, "records are read without checksums")):
        return None
    try:
        if table := read_table(stored):
            if thorough:
                table.check_blocks()
            _check_belonging(file, table, listed)
    except UnusableSums as problem:
        raise UnusableSums(
            f"{stored.path} {problem}. If the records are as they should be, write new checksums "
            f"with: {renew(file.path)}"
        ) from None
    return table


def usable_sums(file: StoredFile, listed: Array = NO_OFFSETS) -> SumTable | None:
    try:
        return open_sums(file, listed)
    except UnusableSums as problem:
        warnings.warn(f"{file.path} is read without checksums. {problem}", stacklevel=2)
        return None


def matches(table: SumTable | None, offset: int, payload: bytes) -> bool:
    if table is None:
        return True
    sums, found = table.find(np.array([offset]))
    return not found[0] or crc32(payload) == sums[0]


class RowChecksums:
    """The checksum of each row of a catalog. `add` each file in order, and then call `joined`."""

    def __init__(self) -> None:
        self._columns: list[Array] = []
        self._blocks: list[BlockTable | None] = []
        self._sum_files: dict[int, StoredFile | None] = {}  # opened at their first patch

    def add(self, table: SumTable | None, offsets: Array) -> None:
        none = np.broadcast_to(np.uint32(0), offsets.shape)
        self._columns.append(table.find(offsets)[0] if table else none)
        self._blocks.append(table.blocks if table else None)

    def joined(self) -> RowChecksums | None:
        """Finish adding. Returns itself, or None if no file has checksums."""
        self._checked = np.array([blocks is not None for blocks in self._blocks])
        if not self._checked.any():
            return None
        self._sums, self._columns = SharedArray(np.concatenate(self._columns)), []
        return self

    def of(self, rows: Array | Sequence[int], files: Array | Sequence[int]) -> Array:
        """Each row's checksum, or -1 if its file has none."""
        return np.where(self._checked[files], self._sums.array[rows].astype(np.int64), -1)

    def block_sums(self, file: StoredFile, offset: int) -> tuple[StoredFile, int] | None:
        """The .sum and the place in it of a record's blocks, if the record has any."""
        blocks = self._blocks[file.number]
        if not blocks or (position := blocks.position(offset)) is None:
            return None
        if file.number not in self._sum_files:
            self._sum_files[file.number] = sum_beside(file)
        stored = self._sum_files[file.number]
        return (stored, position) if stored else None
