"""The shape of a CSV: its delimiter, its header and the column that names the files.

The images on the disk settle most of that, so little has to be guessed from the text.
"""

from __future__ import annotations

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ..work import Note, some
from .entries import Reading
from .finder import Finder, NotFound
from .numbers import is_number

_SAMPLE = 200
_FILE_TITLE = re.compile(
    r"(image|img|file|photo|picture)?[ _-]?(id|name|path|file)?s?", re.IGNORECASE
)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Table(NamedTuple):
    source: Path
    delimiter: str
    titles: list[str]  # empty where there is no header
    rows: list[Row]
    file_column: int

    def title(self, column: int) -> str:
        return Row(0, self.titles).cell(column) or str(column + 1)

    def column(self, wanted: str, flag: str) -> int:
        width = max(len(self.titles), *(len(row.cells) for row in self.rows))
        matches = [
            i for i, title in enumerate(self.titles) if title.casefold() == wanted.casefold()
        ]
        matches = [i for i in matches if self.titles[i] == wanted] or matches
        if len(matches) == 1:
            return matches[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= width:
            return int(wanted) - 1
        problem = "several such columns" if matches else "no such column"
        raise InputError(
            f"{flag} {wanted}: {self.source} has {problem}. "
            f"Give a number from 1 to {width}, or one of the titles: {some(self.titles, 12)}."
        )


def _rows(source: Path, text: str, delimiter: str, most: int | None = None) -> list[Row]:
    """Those that are not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    line = 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            rows += [Row(line, cells)] if cells else []
            line = reader.line_num + 1
            if len(rows) == most:
                break
    except csv.Error as error:
        if most is None:
            raise InputError(
                f"{source} line {line:,} cannot be read ({error}). Look for a quote left open."
            ) from None
    return rows


def _files_by_column(rows: list[Row], finder: Finder) -> dict[int, set[str]]:
    files: dict[int, set[str]] = {}
    for column in range(max((len(row.cells) for row in rows), default=0)):
        for name in filter(finder.exists, {row.cell(column) for row in rows}):
            try:
                name = finder.find(name)
            except NotFound:
                name = f"one of several for {name}"
            files.setdefault(column, set()).add(name)
    return files


def _choose_delimiter(source: Path, text: str, finder: Finder) -> str:
    def score(delimiter: str) -> tuple[int, bool, int]:
        rows = [row for row in _rows(source, text, delimiter, _SAMPLE) if len(row.cells) > 1]
        found = max(map(len, _files_by_column(rows, finder).values()), default=0)
        return found, delimiter != " ", len(rows)

    return max("\t;,| ", key=score)


def _choose_file_column(source: Path, rows: list[Row], finder: Finder, asked: bool) -> int:
    files = _files_by_column(rows[:_SAMPLE], finder)
    if not files:
        raise InputError(
            f"{source} names no file that is in {finder.root}; its last line has "
            f"{some(rows[-1].cells)}. Name the folder of the images with --root."
        )
    best = max(files, key=lambda column: len(files[column]))
    rivals = [column + 1 for column in files if len(files[column]) == len(files[best])]
    if len(rivals) > 1 and not asked:
        raise InputError(
            f"{source} names files in each of the columns {some(rivals)}. Choose with "
            "--file-column, and name the labels with --label-columns."
        )
    return best


def _header_line(source: Path, rows: list[Row], column: int, finder: Finder) -> int:
    """0 if there is none. A first image that is missing must not be taken for a header."""
    start = next(i for i, row in enumerate(rows) if finder.exists(row.cell(column)))
    data = rows[start : start + _SAMPLE]
    above = [row for row in rows[:start] if len(row.cells) > 1 and row.cell(column)]
    above = [row for row in above if not finder.looks_like_image(row.cell(column))]
    width = min(len(row.cells) for row in data if finder.exists(row.cell(column)))
    above = [row for row in above if len(row.cells) >= width] or above
    if titled := [row for row in above if _FILE_TITLE.fullmatch(row.cell(column))]:
        return titled[-1].line

    def like_data(row: Row) -> bool:
        return all(
            cell in {other.cell(i) for other in data}
            or (is_number(cell) and is_number(data[0].cell(i)))
            for i, cell in enumerate(row.cells)
            if i != column
        )

    candidates = [row.line for row in above if not like_data(row)]
    if len(candidates) > 1:
        raise InputError(
            f"{source}: each of the lines {some(candidates)} could be its header. Give the number "
            "of the right one with --header, or --header 0 if there is none."
        )
    return candidates[0] if candidates else 0


def read_table(source: Path, text: str, reading: Reading, finder: Finder, note: Note) -> Table:
    # Excel's hint is no row, but the lines keep their numbers.
    hint = re.match(r'"?sep=(.)"?[,;]*(?=\n)', text)
    text = text[hint.end() :] if hint else text
    delimiter = reading.delimiter or (hint[1] if hint else _choose_delimiter(source, text, finder))
    rows = _rows(source, text, delimiter)
    if not rows:
        raise InputError(f"{source} is empty. List the images in it, with their labels.")
    column = _choose_file_column(source, rows, finder, asked=reading.file_column is not None)
    header = (
        _header_line(source, rows, column, finder) if reading.header is None else reading.header
    )
    titles = next((row.cells for row in rows if row.line == header), [])
    if header and not titles:
        raise InputError(f"--header {header}: that line of {source} is empty. Count lines from 1.")

    data = [row for row in rows if row.line > header]
    while data and len(data[0].cells) == 1 and not _names_image(data[0], finder) and not header:
        header = data.pop(0).line
    if above := [row for row in rows if row.line <= header and row.cells is not titles]:
        if reading.header is None and (lost := [r.line for r in above if _names_image(r, finder)]):
            raise InputError(
                f"{source} line {lost[0]:,} names an image, but line {header:,} looks like the "
                "header. Give the header's line with --header, or --header 0 if there is none."
            )
        note(f"{source}: lines 1 to {above[-1].line:,} are a title: {above[0].cells[0][:60]!r}.")
    if not data:
        raise InputError(f"{source} has no rows below line {header:,}. Check --header.")
    table = Table(source, delimiter, titles, data, column)
    if reading.file_column is not None:
        table = table._replace(file_column=table.column(reading.file_column, "--file-column"))
    return table


def _names_image(row: Row, finder: Finder) -> bool:
    return any(finder.looks_like_image(cell) for cell in row.cells)
