"""The shape of a CSV: its delimiter, its header and the column that names the files.

The images on the disk settle most of that, so little has to be guessed from the text.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...base.messages import Note, some
from ...errors import InputError
from ...records.checks import spread
from .cells import exact_rows
from .endings import find_by_endings
from .entries import ReadOptions
from .finder import Finder, NotFound
from .numbers import is_number
from .text import read_text

_SAMPLE, _TOP = 200, 20
_FILE_TITLE = re.compile(
    r"(image|img|file|photo|picture)?[ _-]?(id|name|path|file)?s?", re.IGNORECASE
)


class Row(NamedTuple):
    line: int
    cells: list[str]
    written: Sequence[str] = ()  # the cells with their spaces, where some become fields

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def as_written(self, column: int) -> str:
        return self.written[column] if column < len(self.written) else ""


class Table(NamedTuple):
    source: Path
    delimiter: str
    titles: list[str]  # empty where there is no header
    rows: list[Row]
    file_column: int

    def title(self, column: int) -> str:
        return Row(0, self.titles).cell(column) or str(column + 1)

    def column(self, wanted: str, flag: str) -> int:
        width = max([len(self.titles), *(len(row.cells) for row in self.rows)])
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


def _trimmed(raw: list[str]) -> list[str]:
    cells = [cell.replace("\ufeff", "").strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _rows_with_fields(source: Path, text: str, delimiter: str, finder: Finder) -> list[Row]:
    """As `_rows`. Two stray quotes are valid CSV, but make one cell of the rows between them."""
    rows = [Row(line, _trimmed(raw), raw) for line, raw in exact_rows(source, text, delimiter)]
    for row in rows:
        for cell in row.cells:
            later_lines = cell.partition("\n")[2]
            parts = map(str.strip, re.split(f"[\n{re.escape(delimiter)}]", later_lines))
            names = filter(finder.looks_like_image, parts) if delimiter in later_lines else ()
            if any(map(finder.exists, names)):
                raise _open_quote(source, row)
    return [row for row in rows if row.cells]


def _open_quote(source: Path, row: Row) -> InputError:
    return InputError(
        f"{source} line {row.line:,} opens a quote that runs on over the next lines. "
        "Close it, or double it if it is part of the text."
    )


def _rows(source: Path, text: str, delimiter: str, most: int | None = None) -> list[Row]:
    """The rows that are not empty. With `most`, only a sample, in which errors are ignored."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    line = 1
    try:
        for raw in reader:
            cells = _trimmed(raw)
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


def _names_files(rows: list[Row], finder: Finder) -> bool:
    return any(
        finder.exists(cell) for row in spread(len(rows), _SAMPLE) for cell in rows[row].cells
    )


def _choose_delimiter(source: Path, text: str, finder: Finder) -> str:
    def score(delimiter: str) -> tuple[int, bool, int]:
        rows = _rows(source, text, delimiter, _SAMPLE)
        found = max(map(len, _files_by_column(rows, finder).values()), default=0)
        divided = sum(len(row.cells) > 1 for row in rows)
        return found, delimiter != " ", divided

    return max("\t;,| ", key=score)


def _check_quotes(source: Path, text: str, rows: list[Row], delimiter: str, finder: Finder) -> None:
    """A quote that is left open makes one cell of the lines that follow."""
    for row in rows:
        for cell in row.cells:
            inside = re.split(f"[\n{re.escape(delimiter)}]", cell.partition("\n")[2])
            if "\n" in cell and (
                (row is rows[-1] and text.count('"') % 2)
                or any(finder.names_image(part.strip()) for part in inside)
            ):
                raise _open_quote(source, row)


def _choose_file_column(source: Path, rows: list[Row], finder: Finder, wanted: str | None) -> int:
    """Numbers in a label column may name files by chance, so extensions and titles come first."""
    top, width = rows[:_TOP], max(len(row.cells) for row in rows)
    if wanted is not None:
        titles = next((r.cells for r in top if wanted.casefold() in map(str.casefold, r.cells)), [])
        numbered = wanted.isdecimal() and 1 <= int(wanted) <= width
        return Table(source, "", [] if numbered else titles, rows, 0).column(
            wanted, "--file-column"
        )
    sample = [rows[row] for row in spread(len(rows), _SAMPLE)]
    columns = range(width)
    likely = [c for c in columns if any(finder.looks_like_image(row.cell(c)) for row in sample)]
    likely = likely or [c for c in columns if any(_is_file_title(row.cell(c)) for row in top)]
    files = {
        c: found
        for c, found in _files_by_column(sample, finder).items()
        if c in (likely or columns)
    }
    if not files:
        raise InputError(
            f"{source} names no file that is in {finder.root}; its last line has "
            f"{some(rows[-1].cells)}. Name the folder that its paths start from with --root, or "
            f"the column of files with --file-column.{finder.hint}"
        )
    best = max(files, key=lambda column: len(files[column]))
    rivals = [
        c + 1 for c in files if len(files[c]) == len(files[best]) or (c < best and not likely)
    ]
    if len(rivals) > 1:
        raise InputError(
            f"{source} names files in each of the columns {some(sorted(rivals))}. Choose with "
            "--file-column, and name the labels with --label-columns."
        )
    return best


def _without_fields(rows: list[Row], fields: Sequence[str]) -> list[Row]:
    """The rows with the cells of --fields emptied, since those may name files too."""
    wanted = {name.casefold() for name in fields}
    places = (enumerate(row.cells) for row in rows[:_TOP])
    titled = ({place for place, cell in cells if cell.casefold() in wanted} for cells in places)
    if all(name.isdecimal() for name in fields):
        columns = {int(name) - 1 for name in fields}
    else:
        columns = next(filter(None, titled), set())
    return [
        Row(row.line, ["" if place in columns else cell for place, cell in enumerate(row.cells)])
        for row in rows
    ]


def _is_file_title(cell: str) -> bool:
    return len(cell) > 1 and _FILE_TITLE.fullmatch(cell) is not None


def _header_line(source: Path, rows: list[Row], column: int, finder: Finder) -> int:
    """The header's line, or 0. A first row whose image is missing must not be taken for it."""
    start = next((i for i, row in enumerate(rows) if finder.names_image(row.cell(column))), 0)
    data = rows[start : start + _SAMPLE]
    above = [row for row in rows[:start] if len(row.cells) > 1 or len(data[0].cells) == 1]
    above = [row for row in above if len(row.cells) >= len(data[0].cells)] or above
    if titled := [row for row in above if _is_file_title(row.cell(column))]:
        return titled[-1].line

    def is_title(row: Row) -> bool:
        """Whether it cannot be a row whose image is missing."""
        words = (
            not is_number(c) and is_number(data[0].cell(i))
            for i, c in enumerate(row.cells)
            if i != column
        )
        return not row.cell(column) or finder.looks_like_image(data[0].cell(column)) or any(words)

    def is_data(row: Row) -> bool:
        labels = ((i, cell) for i, cell in enumerate(row.cells) if i != column)
        return not is_title(row) and all(
            is_number(c) and is_number(data[0].cell(i)) for i, c in labels
        )

    candidates = [row for row in above if not is_data(row)]
    if candidates and (
        len(candidates) > 1 or not is_title(candidates[0]) or candidates[0] != above[0]
    ):
        raise InputError(
            f"{source}: its header could be on line {some(row.line for row in candidates)}, or it "
            "could have none. Give the line with --header, or --header 0 for none."
        )
    return candidates[0].line if candidates else 0


def open_table(source: Path, reading: ReadOptions, note: Note) -> tuple[Table, Finder]:
    text = read_text(source, reading.text_encoding, note, exact=bool(reading.fields))
    finder = reading.finder(source, text)
    return _table(source, text.content, reading, finder, note), finder


def _table(source: Path, text: str, reading: ReadOptions, finder: Finder, note: Note) -> Table:
    # Excel's hint is no row, but the lines keep their numbers.
    hint = re.match(r'"?sep=(.)"?[,;]*(?=[\r\n])', text)
    text = text[hint.end() :] if hint else text
    delimiter = reading.delimiter or (hint[1] if hint else _choose_delimiter(source, text, finder))
    if reading.fields:
        rows = _rows_with_fields(source, text, delimiter, finder)
    else:
        rows = _rows(source, text, delimiter)
        _check_quotes(source, text, rows, delimiter, finder)
    if not rows:
        raise InputError(f"{source} is empty. List the images in it, with their labels.")
    # Only as a last resort: beside a column of files, one of URLs must not become its rival.
    if reading.root and not _names_files(rows, finder):
        cells = (cell for row in rows for cell in row.cells)
        find_by_endings(finder, filter(finder.looks_like_image, cells), note)
    guesses_files = reading.fields and reading.file_column is None
    candidates = _without_fields(rows, reading.fields or ()) if guesses_files else rows
    column = _choose_file_column(source, candidates, finder, reading.file_column)
    header = (
        _header_line(source, rows, column, finder) if reading.header is None else reading.header
    )
    titles = next((row.cells for row in rows if row.line == header), [])
    if header and not titles:
        raise InputError(f"--header {header}: that line of {source} is empty. Count lines from 1.")

    # Files that were joined repeat their header.
    data = [row for row in rows if row.line > header and row.cells != titles]
    wide = any(len(row.cells) > 1 for row in data)
    if wide and len(data[0].cells) == 1 and not _has_image_name(data[0], finder) and not header:
        header = data.pop(0).line
    if above := [row for row in rows if row.line <= header and row.cells is not titles]:
        if reading.header is None and (
            lost := [r.line for r in above if _has_image_name(r, finder)]
        ):
            raise InputError(
                f"{source} line {lost[0]:,} names an image, but line {header:,} looks like the "
                "header. Give the header's line with --header, or --header 0 if there is none."
            )
        note(f"{source}: lines 1 to {above[-1].line:,} are a title: {above[0].cells[0][:60]!r}.")
    if not data:
        raise InputError(f"{source} has no rows below line {header:,}. Check --header.")
    return Table(source, delimiter, titles, data, column)


def _has_image_name(row: Row, finder: Finder) -> bool:
    return any(finder.looks_like_image(cell) for cell in row.cells)
