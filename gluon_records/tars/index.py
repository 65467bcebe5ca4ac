"""NAME.tar.index, which holds a `Shard`. docs/reference/file-formats.md has the format."""

from __future__ import annotations

import os
import struct
import zlib
from typing import NamedTuple

import numpy as np

from ..base.shell import quoted
from ..base.types import Array
from ..errors import RecordError
from ..records.checksums import renew
from ..storage.interface import StoredFile
from .headers import BLOCK, decoded_name
from .shard import MOST_FIELDS, Shard

SUFFIX = ".index"
MAGIC, VERSION = b"GRTARIDX", 1

_HEAD = struct.Struct("<8sHHIQQQQIII")
_HEAD_SIZE = _HEAD.size + 4  # with its own CRC-32
_HAS_SUMS = 1
_BYTES_A_MEMBER = 13


class _Head(NamedTuple):
    magic: bytes
    version: int
    flags: int
    field_bytes: int
    tar_size: int
    samples: int
    members: int
    key_bytes: int
    table_crc: int
    sums_crc: int
    keys_crc: int

    @property
    def table_bytes(self) -> int:
        return self.members * _BYTES_A_MEMBER + self.samples + self.field_bytes

    @property
    def sum_bytes(self) -> int:
        return 4 * self.members if self.flags & _HAS_SUMS else 0


def reindex_command(tar_path: str) -> str:
    return f"gluon-records reindex {quoted(tar_path)}"


def index_beside(tar: StoredFile) -> StoredFile | None:
    return tar.beside(os.path.splitext(tar.path)[1] + SUFFIX)


def _terminated(names: list[str]) -> bytes:
    return "".join(name + "\0" for name in names).encode(errors="surrogateescape")


def _table(shard: Shard) -> list[bytes]:
    words = [one.astype("<u4").tobytes() for one in (shard.blocks, shard.sizes, shard.header_sums)]
    small = [shard.field_numbers.tobytes(), shard.counts.tobytes()]
    return [*words, *small, _terminated(shard.fields)]


def table_crc(shard: Shard) -> int:
    """Return a number for the places, the sizes and the headers of all the members."""
    return zlib.crc32(b"".join(_table(shard)))


def encoded_index(shard: Shard) -> bytes:
    assert shard.keys is not None
    table = _table(shard)
    sums = b"" if shard.sums is None else shard.sums.astype("<u4").tobytes()
    parts = b"".join(table), sums, shard.keys
    flags = 0 if shard.sums is None else _HAS_SUMS
    lengths = len(table[-1]), shard.size, len(shard.counts), len(shard.sizes), len(shard.keys)
    head = _HEAD.pack(MAGIC, VERSION, flags, *lengths, *map(zlib.crc32, parts))
    return b"".join([head, zlib.crc32(head).to_bytes(4, "little"), *parts])


def read_index(index: StoredFile, tar_path: str, *, with_sums: bool, with_keys: bool) -> Shard:
    """Return the table that an index holds, or raise `RecordError`. The tar is not looked at."""
    rewrite = f"Write it again with: {reindex_command(tar_path)}"
    head = _read_head(index, rewrite)
    reads_sums = with_sums and bool(head.flags & _HAS_SUMS)
    data = memoryview(index.read(_HEAD_SIZE, head.table_bytes + head.sum_bytes * reads_sums))
    table, sums = data[: head.table_bytes], data[head.table_bytes :]
    keys = index.read(index.size - head.key_bytes, head.key_bytes) if with_keys else None
    index.check_unchanged()
    if zlib.crc32(table) != head.table_crc:
        raise _error(index, "is damaged", rewrite)
    if keys is not None and (zlib.crc32(keys), keys.count(0)) != (head.keys_crc, head.samples):
        raise _error(index, "is damaged", rewrite)
    if reads_sums and zlib.crc32(sums) != head.sums_crc:
        remedy = f"Open the dataset with checksums=False, or take them again: {renew(tar_path)}"
        raise _error(index, "has damaged checksums", remedy)
    words = np.frombuffer(table, "<u4", 3 * head.members).reshape(3, -1)
    small = np.frombuffer(table, np.uint8, head.members + head.samples, words.nbytes)
    shard = Shard(
        tar_path,
        head.tar_size,
        decoded_name(table[words.nbytes + small.nbytes :].tobytes()).split("\0")[:-1],
        counts=small[head.members :],
        field_numbers=small[: head.members],
        blocks=words[0],
        sizes=words[1],
        header_sums=words[2],
        sums=np.frombuffer(sums, "<u4") if reads_sums else None,
        keys=keys,
    )
    if not _is_possible(shard):
        raise _error(index, "is damaged", rewrite)
    return shard


def _read_head(index: StoredFile, rewrite: str) -> _Head:
    data = index.read(0, _HEAD_SIZE)
    if not MAGIC.startswith(data[: len(MAGIC)]):
        remedy = f"The index of a tar is what gluon-records reindex writes, as NAME.tar{SUFFIX}."
        raise _error(index, "is no index of ours, or is damaged", f"{remedy} Move this file away.")
    if len(data) < _HEAD_SIZE:
        raise _error(index, "is cut short", rewrite)
    head = _Head(*_HEAD.unpack_from(data))
    if head.version != VERSION:
        problem = f"has version {head.version}, which needs a newer gluon_records"
        raise _error(index, problem, f"Upgrade, or use this release's own. {rewrite}")
    if zlib.crc32(data[: _HEAD.size]) != int.from_bytes(data[_HEAD.size :], "little"):
        raise _error(index, "is damaged", rewrite)
    if _HEAD_SIZE + head.table_bytes + head.sum_bytes + head.key_bytes != index.size:
        raise _error(index, "is cut short or damaged", rewrite)
    return head


def _is_possible(shard: Shard) -> bool:
    """Whether a scan could have given this table."""
    if not len(set(shard.fields)) == len(shard.fields) <= MOST_FIELDS:
        return False
    if not shard.counts.all() or shard.counts.sum(dtype=np.int64) != len(shard.sizes):
        return False
    if not len(shard.sizes):
        return True
    offsets = shard.offsets
    ends: Array = offsets + shard.sizes
    are_apart = offsets[0] >= BLOCK and (offsets[1:] - ends[:-1]).min(initial=BLOCK) >= BLOCK
    is_inside = int(ends[-1]) <= shard.size
    return bool(are_apart and is_inside and shard.field_numbers.max() < len(shard.fields))


def _error(index: StoredFile, problem: str, remedy: str) -> RecordError:
    return RecordError(f"{index.path} {problem}.\n{remedy}", index.path)
