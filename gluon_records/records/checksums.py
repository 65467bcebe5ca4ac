"""Verifying records against the checksums in the .sum beside their file."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

import numpy as np

from ..base.shared_memory import SharedArray
from ..base.shell import quoted
from ..base.types import Array
from ..errors import BadRecordError, Place, RecordError
from ..storage import open_file
from ..storage.interface import StoredFile
from ..storage.network import Refused
from ..storage.urls import Url
from .checks import sampled, spread, starts_record
from .filenames import kept_names_beside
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
_UNCHECKED = "records are read without checksums"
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


def _find_sum(file: StoredFile) -> StoredFile | None:
    """As `sum_beside`, but it tells a file that is refused from one that is missing."""
    if not isinstance(location := file.location, Url):
        return sum_beside(file)
    url = location.beside(sum_suffix(file.path), 0)
    try:
        stored = open_file(url)
    except FileNotFoundError:
        return None
    except Refused:
        return _ask_again(file, url)
    # The storage knows whether it also goes with the version that the URL asks for.
    return stored if location.pinned_version is None else sum_beside(file, _UNCHECKED)


def _ask_again(file: StoredFile, url: Url) -> StoredFile | None:
    """A bucket also refuses what it lacks. But `pack` writes a .sum wherever it writes names."""
    if not kept_names_beside(file):
        return sum_beside(file, _UNCHECKED)
    if stored := sum_beside(file):
        return stored
    raise UnusableSums(
        f"The server refuses {url}, though it sends the file names that were packed with it. "
        f"Allow it to be read, or upload the one that this writes for a local copy: "
        f"{renew('FILE.rec')}"
    )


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
    try:
        return _opened_sums(file, listed, thorough)
    except (UnusableSums, RecordError):
        if not file.is_appended:
            raise
    return _opened_sums(file, listed, thorough)  # a writer may have replaced them meanwhile


def _opened_sums(file: StoredFile, listed: Array, thorough: bool) -> SumTable | None:
    if not (stored := _find_sum(file)):
        return None
    try:
        if table := read_table(stored):
            if table.rec_size > file.size and file.is_appended:
                table = table.before(file.size)
            if thorough:
                table.check_blocks()
            _check_belonging(file, table, listed)
    except UnusableSums as problem:
        raise UnusableSums(
            f"{stored.path} {problem}. Copy both files again or, if the records are as they "
            f"should be, write new checksums with: {renew(file.path)}"
        ) from None
    return table


def required_sums(file: StoredFile, listed: Array = NO_OFFSETS) -> SumTable | None:
    """As `open_sums`, for whoever delivers the records: unusable ones are a `RecordError`."""
    try:
        return open_sums(file, listed)
    except UnusableSums as problem:
        raise RecordError(
            f"{problem}\nTo read them unchecked, open the file with checksums=False.", file.path
        ) from None


def matches(table: SumTable | None, offset: int, payload: bytes) -> bool:
    """A table has every record of its file, so one that it lacks does not match."""
    if table is None:
        return True
    sums, found = table.find(np.array([offset]))
    return bool(found[0] and crc32(payload) == sums[0])


def contradict(these: Sequence[int | None], those: Sequence[int | None]) -> bool:
    """Whether two lists of digests differ for a file that has checksums on both sides."""
    both = ((this, that) for this, that in zip(these, those) if None not in (this, that))
    return len(these) == len(those) and any(this != that for this, that in both)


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

    def digest(self, file: int, rows: slice) -> int | None:
        """One number for the checksums of a file's rows, or None if it has none."""
        return zlib.crc32(self._sums.array[rows].data) if self._checked[file] else None

    def block_sums(self, file: StoredFile, offset: int) -> tuple[StoredFile, int] | None:
        """The .sum and the place in it of a record's blocks, if the record has any."""
        blocks = self._blocks[file.number]
        if not blocks or (position := blocks.position(offset)) is None:
            return None
        if file.number not in self._sum_files:
            self._sum_files[file.number] = sum_beside(file)
        stored = self._sum_files[file.number]
        return (stored, position) if stored else None
