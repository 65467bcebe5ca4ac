"""How one payload is cut into framed parts, and read back."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..base.shell import quoted
from ..errors import BadRecordError, Key, Place
from ..storage.interface import StoredFile

MAGIC = 0xCED7230A
MAGIC_BYTES = struct.pack("<I", MAGIC)
_FRAME = struct.Struct("<II")
FRAME_SIZE = _FRAME.size
_LENGTH_BITS = 29
LENGTH_MASK = (1 << _LENGTH_BITS) - 1
WHOLE, FIRST, MIDDLE, LAST = range(4)
_EMPTY_RECORD = _FRAME.pack(MAGIC, 0)
_TRAILERS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of JPEG and PNG


def copy_again(path: str, cause: str) -> str:
    command = f"gluon-records reindex {quoted(path)}"
    return f"{cause}. Copy it again, or keep the valid records with: {command}"


def frame(payload: bytes) -> bytes:
    """The bytes that stand for `payload` in a .rec file."""
    if len(payload) > LENGTH_MASK:
        raise ValueError(
            f"a record holds at most {LENGTH_MASK:,} bytes, not {len(payload):,}. "
            "Split it into several records."
        )
    parts, start = [], 0
    at = payload.find(MAGIC_BYTES)
    while at >= 0:
        if at % 4 == 0:
            parts.append(payload[start:at])
            start = at + 4
        at = payload.find(MAGIC_BYTES, at + 4)
    parts.append(payload[start:])
    flags = [FIRST, *[MIDDLE] * (len(parts) - 2), LAST] if len(parts) > 1 else [WHOLE]
    pieces = []
    for flag, part in zip(flags, parts):
        pieces += [
            _FRAME.pack(MAGIC, flag << _LENGTH_BITS | len(part)),
            part,
            bytes(-len(part) % 4),
        ]
    return b"".join(pieces)


class CutShortError(BadRecordError):
    """The file ends inside this record."""


class Frame(NamedTuple):
    """The eight bytes before each part."""

    has_magic: bool
    flag: int
    length: int

    @classmethod
    def parse(cls, data: bytes, at: int = 0) -> Frame:
        """Bytes that are missing at a file's end count as those of an empty record."""
        head = data[at : at + FRAME_SIZE]
        magic, word = _FRAME.unpack(head + _EMPTY_RECORD[len(head) :])
        return cls(magic == MAGIC, word >> _LENGTH_BITS, word & LENGTH_MASK)

    @property
    def starts_record(self) -> bool:
        return self.has_magic and self.flag <= FIRST

    @property
    def extent(self) -> int:
        """From its start to the next frame's."""
        return FRAME_SIZE + self.length + -self.length % 4


class Record(NamedTuple):
    payload: bytes  # or its first bytes
    length: int
    end: int  # where the next record would start


def parts(file: StoredFile, offset: int, key: Key | None) -> Iterator[tuple[int, int]]:
    """The start and length of each part's data, checked against the file's size."""
    place = Place(file.path, key, offset)
    at, expected = offset, (WHOLE, FIRST)
    while True:
        part = Frame.parse(file.read(at, FRAME_SIZE))
        if at + FRAME_SIZE <= file.size and not (part.has_magic and part.flag in expected):
            file.check_unchanged()
            raise place.error(
                "does not start with a RecordIO frame"
                if at == offset
                else f"breaks off at byte {at:,}, where its next part should start",
                copy_again(file.path, "The file is damaged, or the index is another file's"),
            )
        end = at + part.extent
        if end > file.size:
            file.check_unchanged()
            raise CutShortError(
                f"{place} needs {end - offset:,} bytes, but the file ends after "
                f"{max(0, file.size - offset):,}.\n"
                + copy_again(file.path, "The file is cut short"),
                *place,
            )
        yield at + FRAME_SIZE, part.length
        if part.flag in (WHOLE, LAST):
            return
        at, expected = end, (MIDDLE, LAST)


def record_end(file: StoredFile, offset: int, key: Key | None = None) -> int:
    """Where the next record would start. Only the frames are read."""
    *_, (start, length) = parts(file, offset, key)
    return start + length + -length % 4


def wrong_length(
    place: Place, length: int, sign: str = "no record starts after them"
) -> BadRecordError:
    remedy = copy_again(place.path, "The file is damaged")
    return place.error(f"claims {length:,} bytes, but {sign}", remedy)


def _holds_frame(part: bytes) -> bool:
    """A magic word alone proves nothing: some writers do not cut payloads at them."""
    part += bytes(-len(part) % 4)
    for word in np.flatnonzero(np.frombuffer(part, "<u4")[:-1] == MAGIC).tolist():
        after = 4 * word + Frame.parse(part, 4 * word).extent
        if after == len(part) or part.startswith(MAGIC_BYTES, after):
            return True
    return False


def read_record(
    file: StoredFile, offset: int, key: Key | None = None, limit: int = LENGTH_MASK
) -> Record:
    """The record at `offset`, with no more than the first `limit` bytes of its payload."""
    pieces, total, end = [], -4, offset
    for start, length in parts(file, offset, key):
        total += 4
        if total <= limit + 4:
            pieces.append(file.read(start, max(0, min(length, limit - total))))
            if len(pieces[-1]) == length and _holds_frame(pieces[-1]):
                raise wrong_length(
                    Place(file.path, key, offset), length, "they hold another record"
                )
        total += length
        end = start + length + -length % 4
    return Record(MAGIC_BYTES.join(pieces)[:limit], total, end)


def ends_here(payload: bytes, following: bytes) -> bool:
    """Whether it is plain from a payload, or from the bytes after it, that its length is right."""
    start = following[:4]
    return MAGIC_BYTES.startswith(start) or start == bytes(4) or payload.endswith(_TRAILERS)


def length_is_credible(file: StoredFile, payload: bytes, end: int) -> bool:
    """Whether a record really ends at `end`, where its frame says that it does.

    A hole after it, or a next record whose magic word is damaged, does not count against it.
    """
    head = file.read(end, FRAME_SIZE)
    if ends_here(payload, head):
        return True
    neighbour = Frame.parse(head)
    after = end + neighbour.extent
    return neighbour.length > 0 and (after == file.size or file.read(after, 4) == MAGIC_BYTES)
