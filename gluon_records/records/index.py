"""Reading an .idx file into flat arrays."""

from __future__ import annotations

import codecs
import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from .. import native
from ..base.shell import quoted
from ..base.text import read_bytes, read_chunks, verbatim_lines
from ..base.types import Array
from ..errors import Key, RecordError, file_error
from ..storage import open_file
from ..storage.interface import StoredFile
from ..storage.urls import Url

_CHUNK = 1 << 16
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
# What a crash or a sparse copy leaves: zeros, or a sector of any one byte.
_FILLER = re.compile(r"(.)\1{511}")
_INT64 = range(-(2**63), 2**63)


class Index(NamedTuple):
    """Keys are int64 or strings, offsets int64. `path` is None where the frames were scanned.

    `others` has the offsets of any lines that were taken out because they are no samples.
    """

    keys: Array
    offsets: Array
    path: str | None
    others: Array | None = None

    def key(self, row: int) -> Key:
        return self.keys[row].item()

    def without_appended(self, file: StoredFile) -> Index:
        """Return it without the last lines, if an append that is no part of `file` added them."""
        if not len(self.offsets) or self.offsets[-1] < file.size or not file.is_appended:
            return self
        count = int(np.flatnonzero(self.offsets < file.size).max(initial=-1)) + 1
        return self._replace(keys=self.keys[:count], offsets=self.offsets[:count])


def ascends(column: Array) -> bool:
    return bool((column[1:] > column[:-1]).all())


def rebuild(rec_path: str) -> str:
    return f"rebuild the index with: gluon-records reindex {quoted(rec_path)}"


class _Text:
    """An index file, which is read several times over. A remote one is fetched once."""

    def __init__(self, path: str) -> None:
        self.name, self._fetched = str(path), None
        if isinstance(path, Url):
            file = open_file(path)
            self._fetched = file.read(0, file.size)

    def chunks(self) -> Iterator[bytes]:
        if (data := self._fetched) is None:
            return read_chunks(self.name, _CHUNK)
        return (data[at : at + _CHUNK] for at in range(0, len(data), _CHUNK))

    def whole(self) -> bytes:
        return read_bytes(self.name) if self._fetched is None else self._fetched


def _lines(source: _Text) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    try:
        for number, line in enumerate(verbatim_lines(source.whole()), 1):
            if text := line.strip():
                yield number, text
    except UnicodeError:
        remedy = "Save it as UTF-8, or rebuild it with gluon-records reindex."
        raise file_error(source.name, "is not whole UTF-16 or UTF-32 text", remedy) from None


def line_number(path: str, row: int) -> int:
    return next(islice(_lines(_Text(path)), row, None))[0]


def _parse_plain(source: _Text) -> tuple[Array, Array] | None:
    """The usual index, of unsigned numbers alone, at the speed of C. None for any other."""
    if not native.core:
        return None
    # Counting first costs less than growing the arrays, whose fresh pages are slow to get.
    chunks = (np.frombuffer(chunk, np.uint8) for chunk in source.chunks())
    room = 1 + sum(int(np.count_nonzero(chunk == ord("\n"))) for chunk in chunks)
    keys, offsets, done, rest = np.empty(room, np.int64), np.empty(room, np.int64), 0, b""
    for chunk in chain(source.chunks(), [b"\n"]):
        text = rest + chunk if done else (rest + chunk).removeprefix(codecs.BOM_UTF8)
        end = text.rfind(b"\n") + 1
        count, rest = native.core.parse_index(text[:end], keys[done:], offsets[done:]), text[end:]
        if count < 0 or len(rest) >= 128:
            return None
        done += count
    return keys[:done], offsets[:done]


def _fields(line: str) -> list[str]:
    """With a tab between, a key may hold anything else. A spreadsheet may have added quotes."""
    fields = line.split("\t") if "\t" in line else line.replace(",", " ").replace(";", " ").split()
    fields = [field.strip() for field in fields if field.strip()]
    return [field.strip('"') for field in fields] if line.endswith('"') else fields


def _parse_any(
    source: _Text, rec_path: str, text_keys: bool, strict: bool = True
) -> tuple[Array, Array]:
    path, numbers, offsets, names = source.name, array("q"), array("q"), []
    for number, line in _lines(source):
        fields = _fields(line)
        damaged = "\0" in line or (len(line) >= 512 and _FILLER.search(line))
        if damaged or len(fields) != 2 or not _is_int64(fields[1]):
            if not strict:
                continue
            if damaged:
                raise file_error(
                    path,
                    f"line {number:,} holds zero bytes or other filler, as after a crash",
                    f"Copy it again, or {rebuild(rec_path)}",
                )
            if line.startswith("version https://git-lfs"):
                raise file_error(path, "is a Git LFS pointer", "Fetch the data with: git lfs pull")
            raise file_error(
                path,
                f"line {number:,} is {line[:60]!r}, not a key and a byte offset with a tab between",
                f"Correct or remove the line, or {rebuild(rec_path)}",
            )
        offsets.append(int(fields[1]))
        if text_keys:
            names.append(fields[0])
        elif _is_int64(fields[0]):
            numbers.append(int(fields[0]))
        else:
            return _parse_any(source, rec_path, True, strict)
    keys = np.array(names, str) if text_keys else np.frombuffer(numbers, np.int64)
    return keys, np.frombuffer(offsets, np.int64)


def _is_int64(text: str) -> bool:
    return _INTEGER.fullmatch(text) is not None and int(text) in _INT64


def repeated_key(keys: Array) -> Key | None:
    if ascends(keys):
        return None
    if keys.dtype.kind == "i" and keys.min() >= 0 and keys.max() < 4 * len(keys):
        # Marking is many times quicker than sorting, for keys that are merely shuffled.
        seen = np.zeros(keys.max() + 1, bool)
        seen[keys] = True
        if np.count_nonzero(seen) == len(keys):
            return None
    ordered = np.sort(keys)
    repeats = ordered[1:] == ordered[:-1]
    return ordered[repeats.argmax()].item() if repeats.any() else None


def salvage_index(path: str) -> Index:
    """Every line that can be parsed, repeated keys included."""
    text = _Text(path)
    return Index(*(_parse_plain(text) or _parse_any(text, "", False, strict=False)), path)


def read_index(path: str, rec_path: str, text_keys: bool = False) -> Index:
    """Keys are integers where all of them can be, unless `text_keys` is set."""
    text = _Text(path)
    keys, offsets = (not text_keys and _parse_plain(text)) or _parse_any(text, rec_path, text_keys)
    key = repeated_key(keys)
    if key is not None:
        first, second = (line_number(path, row) for row in np.flatnonzero(keys == key)[:2])
        raise RecordError(
            f"{path} has the duplicate key {key!r}, on lines {first:,} and {second:,}.\n"
            f"Give each record a key of its own, or {rebuild(rec_path)}",
            text.name,
            key,
        )
    return Index(keys, offsets, path)
