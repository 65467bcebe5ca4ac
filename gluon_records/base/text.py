"""Reading plain files to their end, and the one place where bytes become text."""

from __future__ import annotations

import errno
import io
import json
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from .types import FilePath

_RETRIES = 20


def _read(file: io.FileIO, size: int) -> bytes:
    try:
        return file.read(size)
    except OSError as error:  # which has no file name
        raise OSError(error.errno, error.strerror, os.fspath(file.name)) from None


def read_chunks(path: FilePath, size: int = -1) -> Iterator[bytes]:
    """A network file system may report the end too early. That is retried, and then an error."""
    with open(path, "rb", buffering=0) as file:
        left, retries = os.fstat(file.fileno()).st_size, 0
        while (chunk := _read(file, size)) or left > 0:
            if chunk:
                left, retries = left - len(chunk), 0
                yield chunk
            elif retries < _RETRIES:
                time.sleep(retries / 1000)
                retries += 1
            else:
                problem = f"Reading ended {left:,} bytes early, as on a failing disk or share"
                raise OSError(errno.EIO, problem, os.fspath(path))


def read_bytes(path: FilePath) -> bytes:
    return b"".join(read_chunks(path))


def is_unicode(encoding: str) -> bool:
    return encoding.startswith("utf")


class Decoded(NamedTuple):
    text: str
    encoding: str
    rivals: tuple[str, ...] = ()  # code pages that are about as likely as a guessed `encoding`


def _likely_code_pages(data: bytes) -> list[str]:
    """chardet's best guess, and then those that are at least half as likely."""
    try:
        from chardet import EncodingEra, detect_all  # slow to import, and seldom needed
    except ImportError:
        return []
    guesses = detect_all(
        data,
        ignore_threshold=True,
        encoding_era=EncodingEra.MODERN_WEB,
        max_bytes=len(data),
        compat_names=False,
    )
    least = guesses[0]["confidence"] / 2
    return [one["encoding"] for one in guesses if one["encoding"] and one["confidence"] >= least]


def decode(data: bytes, code_page: str | None = None) -> Decoded:
    """What is not Unicode is read in `code_page`, or else in a guessed one.

    Raises `UnicodeError` if neither fits.
    """
    unicode = json.detect_encoding(data)  # UTF-8, UTF-16 or UTF-32, by the first bytes
    try:
        return Decoded(data.decode(unicode), unicode)
    except UnicodeError:
        code_pages = [code_page] if code_page else _likely_code_pages(data)
        if not code_pages:
            raise
    best, *rivals = code_pages
    return Decoded(data.decode(best), best, tuple(rivals))


def verbatim_lines(data: bytes) -> io.TextIOWrapper:
    """Lines for reading keys, which a guessed encoding would change.

    They are UTF-8 unless a byte-order mark says otherwise, and invalid bytes are kept.
    """
    encoding = json.detect_encoding(data)
    has_mark = encoding in ("utf-16", "utf-32")
    return io.TextIOWrapper(
        io.BytesIO(data), encoding if has_mark else "utf-8-sig", "surrogateescape"
    )
