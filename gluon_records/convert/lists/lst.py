"""The .lst format: an id, one or more labels and a path on each line. And its relatives."""

from __future__ import annotations

import csv
import re
from pathlib import Path
from typing import Optional

from ...base.messages import Note
from ...errors import InputError
from ..classes import columns_of_list
from .entries import (
    NO_LABEL,
    Entry,
    Listing,
    ReadOptions,
    check_keys,
    label_of,
    remark_on_no_labels,
)
from .face_lst import Line, face_cells, remark_on_faces
from .finder import Finder
from .numbers import NumberError, Numbers, is_number
from .text import read_text

_ID = re.compile(r"\+?([0-9]{1,20})(?:[.,]0{1,2}|[.,]0{4,})?")
_FIRST_SEPARATOR = re.compile(r'^[ "]*[0-9]+(?:\.0+)?[ "]*?( *[\t;,|]| )', re.MULTILINE)
_AS_CSV = "For columns in another order, give pack the list under a name that ends in .csv"
_PATH_COMES_LAST = f": the path comes last, after the labels. {_AS_CSV}"

_Row = tuple[Optional[int], list[str], str]  # its id if it has one, its labels and its path


def survives_in_a_line(name: str) -> bool:
    return name == name.strip() and not re.search('^"|[\t\r\n\ufeff]', name)


def _cells(line: str, delimiter: str) -> list[str]:
    if "\t" in line:
        delimiter = "\t"
    if delimiter == " ":
        # The labels end at the first word that is no number. The path may have spaces.
        words = line.split()
        count = next((i for i, word in enumerate(words) if not is_number(word)), len(words) - 1)
        cells = line.split(None, max(1, count))
    elif re.search(rf'(^|[{delimiter}]) *"', line):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    cells = [cell.strip() for cell in cells]
    # A spreadsheet fills short rows up, and may have an empty first column.
    while cells and not cells[-1]:
        cells.pop()
    return cells[1:] if cells and not cells[0] else cells


def _mxnet_row(cells: list[str], finder: Finder) -> _Row | None:
    key = _ID.fullmatch(cells[0])
    if key and len(cells) >= 3 and int(key[1]) < 2**64:
        return int(key[1]), cells[1:-1], cells[-1]
    return None


def _face_row(cells: list[str], finder: Finder) -> _Row | None:
    face = face_cells(cells, finder)
    return (None, face[2:3], face[1]) if face else None


def _unlabelled_row(cells: list[str], finder: Finder) -> _Row | None:
    key = _ID.fullmatch(cells[0])
    if len(cells) == 2 and key and int(key[1]) < 2**64 and finder.names_image(cells[1]):
        return int(key[1]), [], cells[1]
    return None


def _path_row(cells: list[str], finder: Finder) -> _Row | None:
    return (None, [], cells[0]) if len(cells) == 1 and finder.names_image(cells[0]) else None


# The first line that fits one of these decides for all, so that a lost cell is an error.
_LAYOUTS = {
    _face_row: "an aligned flag of 0 or 1, a path and a label",
    _mxnet_row: "an id from 0, one or more labels and a path",
    _unlabelled_row: "an id from 0 and a path",
    _path_row: "a path alone",
}


def _rows(
    source: Path, text: str, delimiter: str, finder: Finder, any_layout: bool, note: Note
) -> list[tuple[int, _Row]]:
    """Each row with its line number."""
    layouts = list(_LAYOUTS) if any_layout else [_mxnet_row]
    rows: list[tuple[int, _Row]] = []
    faces: list[Line] = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = _cells(line, delimiter)
        if not cells:
            continue
        for layout in layouts:
            if row := layout(cells, finder):
                layouts = [layout]
                rows.append((number, row))
                if layout is _face_row:
                    faces.append((number, (face_cells(cells, finder) or cells)[:4]))
                break
        else:
            has_image = any(finder.names_image(cell) for cell in cells + line.split())
            if has_image or _ID.fullmatch(cells[0]) or (rows and not line.startswith("#")):
                like = f", as on line {rows[0][0]:,}" if rows else ""
                raise InputError(
                    f"{source} line {number:,} is {line[:80]!r}, not "
                    f"{_LAYOUTS[layouts[0] if rows else _mxnet_row]}{like}. Correct or remove "
                    f"the line, and put tabs between cells. {_AS_CSV}."
                )
            note(f"{source} line {number:,} names no image, and was left out: {line[:80]!r}")
    if faces:
        remark_on_faces(source, faces, note)
    return rows


def _check_no_labels(source: Path, rows: list[tuple[int, _Row]], note: Note) -> None:
    ids = [key for _, (key, _, _) in rows if key is not None]
    if len(set(ids)) < len(ids):
        raise InputError(
            f"{source} has one number before each path, and they repeat, so they are no ids. If "
            "they are labels, give the list a name that ends in .csv."
        )
    remark_on_no_labels(source, note, "has ids but no labels" if ids else "has no labels")


def _moved_prefix(source: Path, first: str, finder: Finder, note: Note) -> str:
    """What to cut from absolute paths that were written on another machine."""
    if not re.match(r"/|[A-Za-z]:[/\\]", first) or finder.exists(first):
        return ""
    for slash in re.finditer(r"[/\\]+", first):
        if finder.exists(first[slash.end() :]):
            prefix = first[: slash.end()]
            note(f"{prefix!r}, where the paths of {source} start, is taken to be {finder.root}.")
            return prefix
    return ""


def read_lst(source: Path, reading: ReadOptions, note: Note, any_layout: bool = True) -> Listing:
    """Without `any_layout`, only MXNet's layout is accepted, as im2rec needs."""
    text = read_text(source, reading.text_encoding, note, only_paths=True)
    finder = reading.finder(source, text)
    separator = _FIRST_SEPARATOR.search(text.content)
    delimiter = reading.delimiter or (separator[1][-1] if separator else "\t")
    rows = _rows(source, text.content, delimiter, finder, any_layout, note)
    prefix = _moved_prefix(source, rows[0][1][2], finder, note) if rows and reading.root else ""
    if rows and not rows[0][1][1]:
        _check_no_labels(source, rows, note)
    numbers = Numbers((c for _, (_, cells, _) in rows for c in cells), delimiter, reading.decimal)
    entries = []
    for position, (number, (key, labels, name)) in enumerate(rows):
        values = []
        for cell in labels:
            try:
                values.append(
                    float(cell) if cell in ("nan", "inf", "-inf") else numbers.value(cell)
                )
            except NumberError as error:
                hint = _PATH_COMES_LAST if finder.names_image(cell) else ""
                raise InputError(
                    f"{source} line {number:,}: the label {cell!r} {error}{hint}."
                ) from None
        label, name = label_of(values or [NO_LABEL]), name.removeprefix(prefix)
        entries.append(Entry(position if key is None else key, label, name, number))
    check_keys(source, entries)
    return Listing(source, entries, finder, reading.given_columns(note) or columns_of_list(source))
