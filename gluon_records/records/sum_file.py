"""NAME.sum, a CRC-32 of each record of NAME.rec. docs/reference/file-formats.md has the format."""

from __future__ import annotations

import os
import struct
import zlib
from array import array
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

import numpy as np

from ..base.crc import crc32_blocks
from ..base.types import Array, FilePath
from ..storage.interface import StoredFile
from .sidecars import first_bytes, sidecar_path, sidecar_suffix

MAGIC = b"\x89RECSUM\n"
BLOCK_SIZE = 1 << 10
# A record that is no larger is read whole for a patch, and so needs no checksums of its blocks.
LARGE = 1 << 18
_SUFFIX, _VERSION = ".sum", 1
_FIELDS = struct.Struct("<8sIIQQQQ")
_HEADER_SIZE = _FIELDS.size + 8  # its own checksum follows, and 4 zeros
_CHUNK = 1 << 24


class UnusableSums(Exception):
    """The message completes a sentence that starts with the .sum file's name."""


def sum_suffix(path: str) -> str:
    return sidecar_suffix(path, _SUFFIX)


def sum_path(path: FilePath) -> str:
    return sidecar_path(path, _SUFFIX)


def _was_ours(header: bytes, size: int) -> bool:
    """Whether a file that starts so is a .sum of ours, however badly it is cut or damaged."""
    start = header[: len(MAGIC)]
    is_filler = start in (bytes(len(MAGIC)), b"\xff" * len(MAGIC))
    is_mangled = MAGIC[1:-1] in header[:16] and not header[:16].isascii()  # by a copy as text
    if MAGIC.startswith(start) or is_filler or is_mangled:
        return True
    if len(header) < _HEADER_SIZE:
        return False
    *_, records, large, blocks = _FIELDS.unpack_from(header)
    return size == _HEADER_SIZE + 4 * blocks + 12 * records + 16 * large


def is_ours(path: FilePath) -> bool:
    header = first_bytes(path, _HEADER_SIZE)
    return header is not None and _was_ours(header, os.path.getsize(path))


def crc32(data: bytes | Array) -> int:
    return int(crc32_blocks(data, len(data))[0]) if len(data) else 0


class BlockTable(NamedTuple):
    """The large records' offsets, in order, and where each one's blocks start among all blocks."""

    offsets: Array
    firsts: Array

    def position(self, offset: int) -> int | None:
        """Where the checksums of a record's blocks lie in the .sum, if it has any."""
        at = int(self.offsets.searchsorted(offset))
        if at == len(self.offsets) or self.offsets[at] != offset:
            return None
        return _HEADER_SIZE + 4 * int(self.firsts[at])


class SumTable(NamedTuple):
    """All of a .sum but the checksums of blocks, which are read where they are needed."""

    file: StoredFile
    rec_size: int
    offsets: Array  # in order
    sums: Array
    blocks: BlockTable
    block_count: int
    blocks_sum: int

    def find(self, offsets: Array) -> tuple[Array, Array]:
        """The checksum for each offset, and whether there is one."""
        if not len(self.offsets):
            return np.zeros(len(offsets), np.uint32), np.zeros(len(offsets), bool)
        if self._has_just(offsets):
            return self.sums.copy(), np.ones(len(offsets), bool)
        rows = self.offsets[:-1].searchsorted(offsets)
        return self.sums[rows], self.offsets[rows] == offsets

    def _has_just(self, offsets: Array) -> bool:
        return len(offsets) == len(self.offsets) and bool((offsets == self.offsets).all())

    def without(self, offsets: Array) -> Array:
        """The offsets of its other records."""
        if self._has_just(offsets) or not len(self.offsets):
            return self.offsets[:0]
        rows = self.offsets[:-1].searchsorted(offsets)
        return np.delete(self.offsets, rows[self.offsets[rows] == offsets])

    def before(self, rec_size: int) -> SumTable:
        """Return the table of the records that start before that byte."""
        count = int(self.offsets.searchsorted(rec_size))
        return self._replace(
            rec_size=rec_size, offsets=self.offsets[:count], sums=self.sums[:count]
        )

    def check_blocks(self) -> None:
        end, found = _HEADER_SIZE + 4 * self.block_count, 0
        for at in range(_HEADER_SIZE, end, _CHUNK):
            found = zlib.crc32(self.file.read(at, min(_CHUNK, end - at)), found)
        if found != self.blocks_sum:
            raise UnusableSums("is damaged")


def read_table(file: StoredFile) -> SumTable | None:
    """None if the file is somebody else's."""
    header = file.read(0, _HEADER_SIZE)
    if not _was_ours(header, file.size):
        return None
    if len(header) < _HEADER_SIZE:
        raise UnusableSums("is cut short" if header else "is empty")
    if not header.startswith(MAGIC):
        raise UnusableSums("is damaged")
    _, version, blocks_sum, rec_size, records, large, blocks = _FIELDS.unpack_from(header)
    if version != _VERSION:
        raise UnusableSums(f"is damaged, or a newer gluon_records wrote it (version {version})")
    start, size = _HEADER_SIZE + 4 * blocks, 12 * records + 16 * large
    if start + size != file.size:
        raise UnusableSums("is damaged or cut short")
    data = file.read(start, size)
    file.check_unchanged()
    if header[_FIELDS.size :] != _seal(header[: _FIELDS.size], data):
        raise UnusableSums("is damaged")
    numbers = np.frombuffer(data, "<i8", records + 2 * large)
    sums = np.frombuffer(data[numbers.nbytes :], "<u4")
    table = BlockTable(*numbers[records:].reshape(2, large).copy())
    return SumTable(file, rec_size, numbers[:records], sums, table, blocks, blocks_sum)


def _seal(fields: bytes, table: bytes) -> bytes:
    return zlib.crc32(table, zlib.crc32(fields)).to_bytes(8, "little")


class SumWriter:
    """Takes a file's records in order. What it has written is no .sum until `finish`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._offsets, self._large, self._firsts = array("q"), array("q"), array("q")
        self._sums = array("I")
        self._blocks = self._blocks_sum = 0
        file.write(bytes(_HEADER_SIZE))

    def begin_with(self, table: SumTable) -> None:
        """Take over the records of an earlier table, before any is added."""
        large = int(table.blocks.offsets.searchsorted(table.rec_size))
        has_all_blocks = large == len(table.blocks.offsets)
        self._blocks = table.block_count if has_all_blocks else int(table.blocks.firsts[large])
        self._offsets.frombytes(table.offsets.tobytes())
        self._sums.frombytes(table.sums.tobytes())
        self._large.frombytes(table.blocks.offsets[:large].tobytes())
        self._firsts.frombytes(table.blocks.firsts[:large].tobytes())
        end = _HEADER_SIZE + 4 * self._blocks
        for at in range(_HEADER_SIZE, end, _CHUNK):
            sums = table.file.read(at, min(_CHUNK, end - at))
            self._blocks_sum = zlib.crc32(sums, self._blocks_sum)
            self._file.write(sums)

    def add(self, offset: int, payload: bytes) -> None:
        self._offsets.append(offset)
        self._sums.append(crc32(payload))
        if len(payload) > LARGE:
            sums = crc32_blocks(payload, BLOCK_SIZE).tobytes()
            self._large.append(offset)
            self._firsts.append(self._blocks)
            self._blocks += len(sums) // 4
            self._blocks_sum = zlib.crc32(sums, self._blocks_sum)
            self._file.write(sums)

    def finish(self, rec_size: int) -> None:
        columns: Iterable[array[int]] = self._offsets, self._large, self._firsts, self._sums
        table = b"".join(columns)
        counts = len(self._offsets), len(self._large), self._blocks
        fields = _FIELDS.pack(MAGIC, _VERSION, self._blocks_sum, rec_size, *counts)
        self._file.write(table)
        self._file.seek(0)
        self._file.write(fields + _seal(fields, table))
