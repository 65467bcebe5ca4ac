"""Walking a file that may be damaged, from each whole record to the next."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..errors import BadRecordError, Place, record_name
from ..storage.buffered import buffered
from ..storage.interface import StoredFile
from .framing import MAGIC_BYTES, length_is_credible, read_record, wrong_length

_SEARCH_BLOCK = 1 << 16
_LONGEST_SEARCH = 1 << 20


class Whole(NamedTuple):
    offset: int
    end: int
    payload: bytes


class Gap(NamedTuple):
    """Bytes that belong to no whole record. `problem` is what was wrong with the first of them."""

    offset: int
    end: int
    problem: str


def problem_of(error: BadRecordError) -> str:
    """The message without the record's name and the remedy."""
    return str(error).removeprefix(record_name(error)).partition("\n")[0].strip(" .")


def _next_magic(file: StoredFile, start: int, end: int | None = None) -> int:
    """At any alignment, since damage may have shifted all that follows it."""
    for at in range(start, file.size if end is None else end, _SEARCH_BLOCK):
        found = file.read(at, _SEARCH_BLOCK + 3).find(MAGIC_BYTES)
        if found >= 0:
            return at + found
    return file.size


def _examine(file: StoredFile, offset: int) -> Whole | str:
    try:
        payload, length, end = read_record(file, offset)
    except BadRecordError as error:
        return problem_of(error)
    if file.read(end, 4) not in (MAGIC_BYTES, b""):
        following = _next_magic(file, offset + 4)
        inside = MAGIC_BYTES in payload and following < end
        if inside or (following < file.size and not length_is_credible(file, payload, end)):
            return problem_of(wrong_length(Place(file.path, None, offset), length))
    return Whole(offset, end, payload)


def records_between(file: StoredFile, offset: int, end: int) -> Iterator[Whole]:
    """Those that `walk` finds to start there, as far as the first long stretch of damage."""
    while offset < end:
        found = _examine(file, offset)
        if isinstance(found, str):
            offset = _next_magic(file, offset + 1, min(end, offset + _LONGEST_SEARCH))
        else:
            offset = found.end
            yield found


def walk(file: StoredFile) -> Iterator[Whole | Gap]:
    """Accounts for every byte, in order."""
    file, offset, gap = buffered(file), 0, None
    while offset < file.size:
        found = _examine(file, offset)
        if isinstance(found, str):
            end = _next_magic(file, offset + 1)
            gap = gap._replace(end=end) if gap else Gap(offset, end, found)
            offset = end
            continue
        if gap:
            yield gap
        offset, gap = found.end, None
        yield found
    if gap:
        yield gap
    file.check_unchanged()
