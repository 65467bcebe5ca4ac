"""How one payload is cut into framed parts, and read back."""

from __future__ import annotations

import shlex
import struct
from collections.abc import Iterator

import numpy as np

from ..errors import COPY_AGAIN, BadRecordError, Key, Place
from .file import RecordFile

MAGIC = 0xCED7230A
MAGIC_BYTES = struct.pack("<I", MAGIC)
FRAME = struct.Struct("<II")
LENGTH_BITS = 29
LENGTH_MASK = (1 << LENGTH_BITS) - 1
WHOLE, FIRST, MIDDLE, LAST = range(4)
_TRAILERS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of JPEG and PNG


def copy_again(path: str, cause: str) -> str:
    return f"{cause}. {COPY_AGAIN.format(path=shlex.quote(path))}"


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
        pieces += [FRAME.pack(MAGIC, flag << LENGTH_BITS | len(part)), part, bytes(-len(part) % 4)]
    return b"".join(pieces)


class CutShortError(BadRecordError):
    """The file ends inside this record."""


def parts(file: RecordFile, offset: int, key: Key | None) -> Iterator[tuple[int, int]]:
    """The start and length of each part's data, checked against the file's size."""
    place = Place(file.path, key, offset)
    at, expected = offset, (WHOLE, FIRST)
    while True:
        head = file.read(at, FRAME.size)
        magic, word = FRAME.unpack(head) if len(head) == FRAME.size else (MAGIC, expected[0] << 29)
        flag, length = word >> LENGTH_BITS, word & LENGTH_MASK
        if magic != MAGIC or flag not in expected:
            file.check_unchanged()
            raise place.error(
                "does not start with a RecordIO frame"
                if at == offset
                else f"breaks off at byte {at:,}, where its next part should start",
                copy_again(file.path, "The file is damaged, or the index is another file's"),
            )
        end = at + FRAME.size + length + -length % 4
        if end > file.size or len(head) < FRAME.size:
            file.check_unchanged()
            raise CutShortError(
                f"{place} needs {end - offset:,} bytes, but the file ends after "
                f"{max(0, file.size - offset):,}.\n"
                + copy_again(file.path, "The file is cut short"),
                *place,
            )
        yield at + FRAME.size, length
        if flag in (WHOLE, LAST):
            return
        at, expected = end, (MIDDLE, LAST)


def record_end(file: RecordFile, offset: int, key: Key | None = None) -> int:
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
    words = np.frombuffer(part + bytes(-len(part) % 4), "<u4")
    for at in np.flatnonzero(words[:-1] == MAGIC).tolist():
        after = at + 2 + -(-int(words[at + 1] & LENGTH_MASK) // 4)
        if after == len(words) or (after < len(words) and words[after] == MAGIC):
            return True
    return False


def read_record(
    file: RecordFile, offset: int, key: Key | None = None, limit: int = LENGTH_MASK
) -> tuple[bytes, int, int]:
    """A payload's first `limit` bytes, its whole length, and where the next record would start."""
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
    return MAGIC_BYTES.join(pieces)[:limit], total, end


def length_is_credible(file: RecordFile, payload: bytes, end: int) -> bool:
    """Whether a record really ends at `end`, where its frame says that it does.

    It is not to blame for a hole after it, or for a neighbour that is damaged.
    """
    head = file.read(end, FRAME.size)
    if MAGIC_BYTES.startswith(head[:4]) or head[:4] == bytes(4) or payload.endswith(_TRAILERS):
        return True
    length = int.from_bytes(head[4:], "little") & LENGTH_MASK
    after = end + FRAME.size + length + -length % 4
    return length > 0 and (after == file.size or file.read(after, 4) == MAGIC_BYTES)
