"""Reading one entry of a tar, in the ustar, GNU or PAX format, and the tar's end."""

from __future__ import annotations

import zlib
from enum import Enum
from typing import NamedTuple

import numpy as np

from ..base.shell import quoted
from ..base.types import Array
from ..errors import RecordError
from ..storage.interface import StoredFile

BLOCK = 512
LONGEST_NAME = 4096
LARGEST_EXTENSION = 1 << 20  # a PAX header, or a long name of GNU's
MOST_EXTENSIONS = 8  # before one entry

_NAME, _SIZE, _CHECKSUM = slice(0, 100), slice(124, 136), slice(148, 156)
_TYPE, _MAGIC, _PREFIX = slice(156, 157), slice(257, 263), slice(345, 500)
_FILES, _LINKS, _WITHOUT_DATA = b"0\x007", b"12", b"123456"
_PAX, _LONG_NAME, _LONG_TARGET, _IN_PIECES = b"xX", b"L", b"K", b"SM"
# A tar is padded to whole records. These are the numbers of blocks that programs give those.
_USUAL_RECORD, _OTHER_RECORDS = 20, (40, 100, 126, *(1 << power for power in range(5, 16)))
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bzip2",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\x04\x22\x4d\x18": "LZ4",
}
_COPY_AGAIN = "Copy or download the shard again, or leave it out of the list."


class Kind(Enum):
    FILE = "file"
    LINK = "link"
    OTHER = "other"  # such as a folder


class Entry(NamedTuple):
    """A file, a link or the like. `size` bytes at `offset` follow its header.

    `header_sum` is the CRC-32 of that header, which is the block before `offset`.
    """

    name: bytes
    kind: Kind
    offset: int
    size: int
    header_sum: int

    @property
    def end(self) -> int:
        """Where the next entry begins."""
        return self.offset + padded(self.size)


class _Damage(Exception):
    """The message completes a sentence that starts with a header."""


def padded(size: int) -> int:
    return size + -size % BLOCK


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _number(field: bytes) -> int:
    """Return the value of octal digits, or of GNU's base 256."""
    if field[0] == 0x80:
        return int.from_bytes(field[1:], "big")
    digits = _text(field).strip(b" ")
    if digits.strip(b"01234567"):
        raise _Damage("is not valid")
    return int(digits or b"0", 8)


def is_header(block: bytes) -> bool:
    """Whether the block has the checksum of a tar's header."""
    if len(block) < BLOCK:
        return False
    try:
        stated = _number(block[_CHECKSUM])
    except _Damage:
        return False
    summed = block[: _CHECKSUM.start] + b" " * 8 + block[_CHECKSUM.stop : BLOCK]
    unsigned = sum(summed)
    # Some old programs added the bytes as signed numbers.
    return stated == unsigned or stated == unsigned - 256 * sum(byte > 127 for byte in summed)


def states_size(block: bytes, size: int) -> bool:
    """Whether the block is the header of a file of that size. A PAX header may state it instead."""
    try:
        return is_header(block) and _number(block[_SIZE]) in (size, 0)
    except _Damage:
        return False


def with_other_sizes(headers: Array, sizes: Array) -> list[int]:
    """Return the rows of an array of blocks that fail `states_size`."""
    digits = (sizes[:, None] >> np.arange(30, -1, -3) & 7) + ord("0")
    are_usual = (headers[:, _SIZE.start : _SIZE.stop - 1] == digits).all(axis=1)
    unusual = np.flatnonzero(~are_usual).tolist()
    return [row for row in unusual if not states_size(headers[row].tobytes(), int(sizes[row]))]


def _pax_records(data: bytes) -> dict[bytes, bytes]:
    """Parse records of the form "LENGTH KEY=VALUE", each with a line feed."""
    records, at = {}, 0
    while at < len(data) and data[at]:
        digits = data[at : at + 9].partition(b" ")[0]
        end = at + int(digits) if digits.isdigit() else at
        key, equals, value = data[at + len(digits) + 1 : end].partition(b"=")
        if end > len(data) or not (key and equals and value.endswith(b"\n")):
            raise _Damage("has a PAX record that is not valid")
        records[key], at = value[:-1], end
    return records


def _entry(header: bytes, offset: int, extended: dict[bytes, bytes]) -> Entry:
    """`extended` has what the headers before this one have said about it."""
    name, flag = _text(header[_NAME]), header[_TYPE]
    if header[_MAGIC] == b"ustar\0" and header[_PREFIX.start]:
        name = _text(header[_PREFIX]) + b"/" + name
    name = _text(extended.get(b"path") or name)
    if len(name) > LONGEST_NAME:
        raise _Damage(f"has a name of more than {LONGEST_NAME:,} bytes")
    digits = extended.get(b"size")
    if digits and not (digits.isdigit() and len(digits) < 20):
        raise _Damage("has a PAX size that is not valid")
    size = int(digits) if digits else _number(header[_SIZE])
    kind = Kind.FILE if flag in _FILES else Kind.LINK if flag in _LINKS else Kind.OTHER
    return Entry(name, kind, offset, 0 if flag in _WITHOUT_DATA else size, zlib.crc32(header))


def read_entry(file: StoredFile, start: int) -> Entry | None:
    """Return the entry whose headers begin at `start`, or None at the tar's proper end."""
    extended: dict[bytes, bytes] = {}
    at = start
    try:
        for _ in range(MOST_EXTENSIONS + 1):
            header = file.read(at, BLOCK)
            if at == start and header == bytes(BLOCK):
                _check_end(file, at)
                return None
            if not is_header(header):
                raise _not_a_header(file, at, header)
            flag = header[_TYPE]
            if flag not in _PAX + _LONG_NAME + _LONG_TARGET:
                return _whole_entry(file, header, at + BLOCK, extended)
            size = _number(header[_SIZE])
            if size > LARGEST_EXTENSION:
                raise _Damage(f"extends the next by more than {LARGEST_EXTENSION:,} bytes")
            if at + BLOCK + padded(size) > file.size:
                raise _cut(file, "inside a header")
            data = file.read(at + BLOCK, size)
            if flag in _PAX:
                extended.update(_pax_records(data))
            elif flag == _LONG_NAME:
                extended[b"path"] = _text(data)
            at += BLOCK + padded(size)
        raise _Damage(f"follows more than {MOST_EXTENSIONS} extended headers")
    except _Damage as damage:
        raise _damaged(file, at, f"the header at byte {at:,} {damage}") from None


def _whole_entry(
    file: StoredFile, header: bytes, offset: int, extended: dict[bytes, bytes]
) -> Entry:
    entry = _entry(header, offset, extended)
    if header[_TYPE] in _IN_PIECES or any(key.startswith(b"GNU.sparse.") for key in extended):
        raise RecordError(
            f"{file.path} stores {shown(entry.name)} in pieces, so it cannot be read in place.\n"
            "Make the tar again, without --sparse and --multi-volume.",
            file.path,
            offset=offset,
        )
    if entry.end > file.size:
        raise _cut(file, f"inside {shown(entry.name)}")
    return entry


def _check_end(file: StoredFile, at: int) -> None:
    """A tar ends with two blocks of zeros, and as many more as fill its last record."""
    padding = file.size - at - 2 * BLOCK
    if padding < 0:
        raise _cut(file, "inside the mark that ends a tar")
    records = [blocks for blocks in _OTHER_RECORDS if file.size % (blocks * BLOCK) == 0]
    is_too_long = padding >= max(records, default=_USUAL_RECORD) * BLOCK
    if is_too_long or file.read(at, file.size - at).strip(b"\0"):
        raise RecordError(
            f"{file.path} is damaged: it has the zeros that end a tar at byte {at:,}, and goes on "
            f"to byte {file.size:,}.\n{_COPY_AGAIN} If several tars were joined, list them apart.",
            file.path,
            offset=at,
        )


def check_not_compressed(file: StoredFile) -> None:
    start = file.read(0, BLOCK)
    for signature, method in _COMPRESSIONS.items():
        if start.startswith(signature) and not is_header(start):
            raise RecordError(
                f"{file.path} is compressed with {method}, so its samples cannot be read in "
                f"place.\nDecompress it, or convert it with: gluon-records pack "
                f"{quoted(file.path)} OUT.rec",
                file.path,
            )


def _not_a_header(file: StoredFile, at: int, block: bytes) -> RecordError:
    if at == 0:
        check_not_compressed(file)
        if block and block[_MAGIC][:5] != b"ustar":
            return RecordError(
                f"{file.path} is not a tar, or its first header is damaged.\n"
                "Give WebDataset's .tar files. A .rec file is opened with ImageRecordDataset, and "
                "gluon-records pack makes one from Parquet.",
                file.path,
                offset=0,
            )
    if len(block) < BLOCK:
        return _cut(file, "inside a header" if block else "without the mark that ends a tar")
    return _damaged(file, at, f"the header at byte {at:,} is not valid")


def _damaged(file: StoredFile, at: int, problem: str) -> RecordError:
    return RecordError(f"{file.path} is damaged: {problem}.\n{_COPY_AGAIN}", file.path, offset=at)


def _cut(file: StoredFile, where: str) -> RecordError:
    message = f"{file.path} is cut short: it ends at byte {file.size:,}, {where}.\n{_COPY_AGAIN}"
    return RecordError(message, file.path, offset=file.size)


def decoded_name(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def shown(name: bytes) -> str:
    """Return a member's name for a message."""
    return repr(decoded_name(name))
