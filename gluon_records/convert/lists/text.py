"""Lists and class files as text, with what the user must know about their encoding."""

from __future__ import annotations

import codecs
import contextlib
import re
from pathlib import Path
from typing import NamedTuple

from ...base.messages import Note, some
from ...base.text import Decoded, decode, is_unicode, read_bytes
from ...errors import InputError

_REMEDY = "Save it as UTF-8, or name its encoding with --text-encoding."
_SEPARATOR = "[\r\n\t,;|]"
_SURROGATE = re.compile(b"\xed[\xa0-\xbf]")  # half an emoji, as in a caption that was cut
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Text(NamedTuple):
    content: str
    encoding: str
    remark: str = ""  # where the encoding is a guess


def exact_text(data: bytes, code_page: str | None) -> str:
    """A text too short for a guess: Unicode, or else in `code_page`. Raises `UnicodeError`."""
    unicode = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    try:
        return data.decode(unicode, "surrogatepass")
    except UnicodeError:
        if code_page is None:
            raise
    try:
        return data.decode(code_page)
    except LookupError:
        raise _unknown(code_page) from None


def _unknown(encoding: str | None) -> InputError:
    return InputError(f"--text-encoding {encoding} is unknown. Try utf-8 or cp1252.")


def read_text(
    path: Path,
    encoding: str | None,
    note: Note,
    *,
    weak: bool = False,
    only_paths: bool = False,
    exact: bool = False,
) -> Text:
    """A file's text. A `weak` encoding replaces only a guess, and never Unicode.

    If its words are `only_paths`, an unsure guess will do, since a wrong one finds no file.
    An `exact` text keeps its line endings and control characters.
    """
    data = read_bytes(path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(
            f"{path} is a workbook or an archive. Save the sheet as CSV, or, if it is a zip of "
            "class folders, give it a name that ends in .zip."
        )
    return text_of(data, path, encoding, note, weak=weak, only_paths=only_paths, exact=exact)


def _refuse_ambiguity(data: bytes, decoded: Decoded, path: Path) -> None:
    for rival in decoded.rivals:
        other_text = data.decode(rival, "replace")
        if other_text == decoded.text:
            continue
        pairs = zip(re.split(_SEPARATOR, decoded.text), re.split(_SEPARATOR, other_text))
        cell, other_cell = next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
        raise InputError(
            f"{path} is not UTF-8, and its encoding is unclear: it has {cell[:60]!r} in "
            f"{decoded.encoding}, but {other_cell[:60]!r} in {rival}, and may be in neither. "
            + _REMEDY
        )


def text_of(
    data: bytes,
    path: Path,
    encoding: str | None,
    note: Note,
    *,
    weak: bool = False,
    only_paths: bool = False,
    exact: bool = False,
) -> Text:
    """As `read_text`, of bytes that come from `path`."""
    if exact and _SURROGATE.search(data) and (weak or not encoding):
        with contextlib.suppress(UnicodeError):
            return Text(data.decode("utf-8-sig", "surrogatepass"), "utf-8")
    try:
        if encoding and not weak:
            decoded = Decoded(data.decode(encoding), encoding)
        else:
            decoded = decode(data, code_page=encoding)
    except LookupError:
        raise _unknown(encoding) from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        kind = encoding or getattr(error, "encoding", "utf-8")
        raise InputError(f"{path} is not {kind} text, from line {line:,}. {_REMEDY}") from None
    if not only_paths:
        _refuse_ambiguity(data, decoded, path)
    content, used = decoded.text, decoded.encoding
    # Files that were joined have a byte-order mark in the middle; DOS ends one with Ctrl-Z.
    if exact:
        content = content.removeprefix("\ufeff").removesuffix("\n\x1a")
    else:
        content = re.sub("\r+\n|\r", "\n", content.replace("\ufeff", "")).rstrip("\x1a")
    if "\0" in content and not exact:
        line = content.count("\n", 0, content.index("\0")) + 1
        raise InputError(f"{path} is not text: line {line:,} has a NUL byte. {_REMEDY}")
    if encoding or is_unicode(used) or content.isascii():
        return Text(content, used)
    cells = (cell.strip(' "')[:60] for cell in re.split(_SEPARATOR, content) if not cell.isascii())
    remark = (
        f"{path} is not UTF-8, and was read as {used}, which is a guess: it has "
        f"{some(dict.fromkeys(cells), 3)}. If these look wrong, use --text-encoding."
    )
    note(remark)
    return Text(content, used, remark)
