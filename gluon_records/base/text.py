"""Reading plain files to their end, and the one place where bytes become text."""

from __future__ import annotations

import errno
import io
import os
import re
import sys
import time
from collections.abc import Iterator
from typing import Any

from .types import FilePath

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950", "mac-roman", "cp850"),
)
_HEAD = 1 << 12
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
    return encoding.startswith(("utf", "ascii"))


def _detect(data: bytes) -> str:
    """The encoding's name, or "" where chardet has none."""
    import chardet  # slow to import, and most programs never need it

    # It judges a code page by the first few kilobytes, so it gets no leading lines of plain ASCII.
    if first := re.search(rb"[^\x01-\x7f]", data):
        data = data[data.rfind(b"\n", 0, first.start()) + 1 :]
    options: dict[str, Any] = {
        "include_encodings": _UNICODE + _CODE_PAGES,
        "max_bytes": len(data) + 1,
        "compat_names": False,
    }
    # Python 3.9 gets chardet 5, which is slow and takes short UTF-8 for a code page.
    old = sys.version_info < (3, 10)
    found = chardet.detect(data[:_HEAD]) if old else chardet.detect(data, **options)
    name = (found["encoding"] or "").lower()
    return "" if old and not is_unicode(name) else name.replace("ascii", "utf-8")


def decode(data: bytes, encoding: str | None = None, weak: bool = False) -> tuple[str, str]:
    """The text and its encoding. A `weak` encoding replaces only a guess, and never Unicode."""
    if weak or not encoding:
        found = _detect(data)
        encoding = found if is_unicode(found) else encoding or found or "utf-8"
    return data.decode(encoding), encoding


def verbatim_lines(data: bytes) -> io.TextIOWrapper:
    """Lines for reading keys, which a guessed encoding would change.

    They are UTF-8 unless a byte-order mark says otherwise, and invalid bytes are kept.
    """
    encoding = _detect(data[:4])
    encoding = encoding if encoding in ("utf-16", "utf-32") else "utf-8-sig"
    return io.TextIOWrapper(io.BytesIO(data), encoding, "surrogateescape")
