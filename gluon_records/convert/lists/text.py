"""Text files in the encodings that people save them in."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Callable

from ...errors import InputError
from ..work import Note

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_CODE_PAGES = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950", "mac_roman", "cp850"),
]
_RAW = "the file system's bytes"


def _tidy(text: str) -> str:
    """Files that were joined have a byte-order mark in the middle; DOS ends one with Ctrl-Z."""
    return re.sub("\r+\n|\r", "\n", text.replace("\ufeff", "")).rstrip("\x1a")


def readings(path: Path, encoding: str | None = None) -> Iterator[tuple[str, str]]:
    """Each encoding that the file may be in, with its text, the likeliest first."""
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(
            f"{path} is a workbook or an archive. Save the sheet as CSV, or unpack it."
        )
    encoding = encoding or next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data:
        if data.count(0) < len(data) / 10:
            line = data.count(b"\n", 0, data.index(0)) + 1
            raise InputError(f"{path} is not text: line {line:,} has a NUL byte. Save it as UTF-8.")
        encoding = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    try:
        text = data.decode(encoding or "utf-8")
        if "\0" in text:
            raise UnicodeError
    except LookupError:
        raise InputError(f"--text-encoding {encoding} is unknown. Try utf-8 or cp1252.") from None
    except UnicodeError:
        if encoding:
            raise InputError(
                f"{path} is not {encoding} text. If it is a list, save it as UTF-8 or name its "
                "encoding with --text-encoding."
            ) from None
    else:
        yield encoding or "utf-8", _tidy(text)
        return
    for page in _CODE_PAGES:
        try:
            yield page, _tidy(data.removeprefix(codecs.BOM_UTF8).decode(page))
        except UnicodeError:
            continue
    yield _RAW, _tidy(data.decode(errors="surrogateescape"))


def read_text(path: Path, encoding: str | None, exists: Callable[[str], bool], note: Note) -> str:
    """Of several code pages, the one under which most of the non-ASCII file names exist."""

    def names_found(reading: tuple[str, str]) -> int:
        lines = [line for line in reading[1].split("\n") if not line.isascii()][:100]
        cells = (cell.strip(' "') for line in lines for cell in re.split("[\t,;|]", line))
        return sum(exists(cell) for cell in cells if not cell.isascii())

    name, text = max(readings(path, encoding), key=names_found)
    if not encoding and not name.startswith("utf"):
        note(f"{path} is not UTF-8; read it as {name}. If names look wrong, use --text-encoding.")
    return text
