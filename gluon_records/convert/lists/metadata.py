"""The metadata.csv and metadata.jsonl of Hugging Face's image folders."""

from __future__ import annotations

import json
import posixpath
import re
from pathlib import Path
from typing import Any, NamedTuple

from ...base.messages import Note, some
from ...errors import InputError
from .cells import decimal_marks, exact_rows, typed_columns
from .entries import ReadOptions
from .text import text_of

_FILE_TITLE = "file_name"
_NAMES = ("metadata.csv", "metadata.jsonl")
_HEADER = re.compile(
    r'^.*?file_name"? *(?P<after>[,;\t|])|^.*?(?P<before>[,;\t|]).*file_name', re.M | re.I
)
_SEARCHED = 1 << 13  # characters, for the header


class Described(NamedTuple):
    """One row: an image's path, from the folder of the metadata, and its other values."""

    line: int
    name: str
    values: dict[str, Any]


def is_metadata(path: str) -> bool:
    return posixpath.basename(path).lower() in _NAMES


def file_title(titles: list[str]) -> str | None:
    """Return the column that names the image: file_name, or else one like image_file_name."""
    exact = (title for title in titles if title.lower() == _FILE_TITLE)
    longer = (title for title in titles if title.lower().endswith(f"_{_FILE_TITLE}"))
    return next(exact, None) or next(longer, None)


def _no_file_column(path: Path) -> InputError:
    return InputError(f"{path} has no column {_FILE_TITLE!r}. Give the images' paths that title.")


def _distinct(path: Path, header: list[str]) -> list[str]:
    """The titles. A column without one is named by its number."""
    titles = [title or str(number) for number, title in enumerate(header, 1)]
    if twice := [title for place, title in enumerate(titles) if title in titles[:place]]:
        raise InputError(f"{path} has several columns titled {twice[0]!r}. Rename one.")
    return titles


def _csv_rows(path: Path, text: str, reading: ReadOptions, note: Note) -> list[Described]:
    found = _HEADER.search(text[:_SEARCHED].replace("\r", "\n"))
    delimiter = reading.delimiter or (found and (found["after"] or found["before"])) or ","
    rows = [row for row in exact_rows(path, text, delimiter) if any(map(str.strip, row[1]))]
    stripped = ([cell.strip(" \t\ufeff") for cell in cells] for _, cells in rows)
    start, header = next(
        ((place, cells) for place, cells in enumerate(stripped) if file_title(cells)), (0, [])
    )
    if not header:
        raise _no_file_column(path)
    # Files that were joined repeat their header.
    rows = [row for row in rows[start:] if [one.strip(" \t\ufeff") for one in row[1]] != header]
    for line, cells in rows:
        if any(map(str.strip, cells[len(header) :])):
            raise InputError(
                f"{path} line {line:,} has {len(cells)} cells, where the header has "
                f"{len(header)}. Put quotes around a cell that holds {delimiter!r}."
            )
    columns = {}
    for place, title in enumerate(_distinct(path, header)):
        column = [cells[place] if place < len(cells) else "" for _, cells in rows]
        if header[place] or any(column):
            columns[title] = column
    names = columns.pop(str(file_title(header)))
    marks = decimal_marks(delimiter, reading.decimal)
    typed = typed_columns(path, columns, note, texts=reading.names, decimal_marks=marks)
    return [
        Described(line, names[place], {title: values[place] for title, values in typed.items()})
        for place, (line, _) in enumerate(rows)
    ]


def jsonl_rows(path: Path, text: str) -> list[Described]:
    rows = []
    # JSON escapes these inside text, but not the other characters that `splitlines` breaks at.
    for number, line in enumerate(re.split("\r*\n|\r", text), 1):
        if not (line := line.strip(" \t\ufeff\x1a")):
            continue
        try:
            values = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path} line {number:,} is not JSON ({error}). Write one object on each line."
            ) from None
        title = file_title(list(values)) if isinstance(values, dict) else None
        if title is None or not isinstance(values[title], str):
            raise InputError(
                f"{path} line {number:,} has no text as its {_FILE_TITLE!r}, but "
                f"{some([line[:80]])}. Give the image's path under that key."
            )
        rows.append(Described(number, values.pop(title), values))
    return rows


def metadata_rows(path: Path, data: bytes, reading: ReadOptions, note: Note) -> list[Described]:
    """Return the rows of the file at `path`, whose bytes are `data`."""
    text = text_of(data, path, reading.text_encoding, note, weak=True, exact=True).content
    if path.suffix.lower() == ".jsonl":
        return jsonl_rows(path, text)
    return _csv_rows(path, text, reading, note)
