"""The labels of a CSV: numbers, 0/1 columns or class names."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path
from typing import Any

from ...base.messages import Note, some
from ...errors import InputError
from ..classes import Column, normalized, numbered, ordered
from .box_columns import box_columns
from .cells import decimal_marks, typed_columns
from .entries import NO_LABEL, Entry, Listing, ReadOptions, label_of, remark_on_no_labels
from .field_names import stored_names, wants_none
from .numbers import NumberError, Numbers, is_number
from .table import Row, Table, open_table

_MISSING = {"na", "n/a", "#n/a", "nan", "null", "-", "?", "#value!", "#ref!", "#div/0!", "#name?"}
_FORMATTED_NUMBER = re.compile(r"[-+(\s$€£¥'=\"]*[0-9][0-9.,\s]*[-%$€£¥)\"\s]*")
_COUNTER_TITLE = re.compile(
    r"((image|img|file|row)[ _]?)?(id|index|idx|no\.?|nr\.?|#)|row|unnamed: 0"
)
_ID_TITLE = re.compile(r"(id|index|idx|key|\bno|\bnr|num|number|serial)\W*$")
_WHOLE = re.compile(r"([-+]?[0-9]{1,30})([.,]0+)?")
_MANY = 10


def check_widths(table: Table, ragged: bool) -> None:
    width = len(table.titles) or len(table.rows[0].cells)
    for row in () if ragged else table.rows:
        if len(row.cells) > width:
            raise InputError(
                f"{table.source} line {row.line:,} has {len(row.cells)} cells, where the first row "
                f"has {width}. Put quotes around a cell that holds {table.delimiter!r}, give every "
                "column a title, or name the separator with --delimiter."
            )


def _field_columns(table: Table, reading: ReadOptions) -> list[int]:
    if wants_none(reading.fields, table.titles):
        return []
    columns = list(dict.fromkeys(table.column(one, "--fields") for one in reading.fields or ()))
    if len(set(map(table.title, columns))) < len(columns):
        raise InputError(f"--fields names columns of one title in {table.source}. Rename one.")
    return columns


def _fields(
    table: Table, chosen: list[int], reading: ReadOptions, note: Note
) -> list[dict[str, Any] | None]:
    """The stored fields of each row."""
    if not chosen:
        return [None] * len(table.rows)
    cells = {table.title(one): [row.as_written(one) for row in table.rows] for one in chosen}
    texts = [table.title(table.column(wanted, "--names")) for wanted in reading.names]
    marks = decimal_marks(table.delimiter, reading.decimal)
    columns = typed_columns(table.source, cells, note, texts=texts, decimal_marks=marks)
    names = stored_names(table.source, list(columns), note).values()
    return [dict(zip(names, values)) for values in zip(*columns.values())]


def _label_columns(table: Table, fields: list[int], reading: ReadOptions, note: Note) -> list[int]:
    """The columns that hold labels. There are none in a list of files alone."""
    check_widths(table, ragged=bool(reading.empty_as) and not table.titles)
    if wants_none(reading.label_columns, table.titles):
        return []
    if reading.label_columns:
        return [table.column(wanted, "--label-columns") for wanted in reading.label_columns]
    used = {i for row in table.rows for i, cell in enumerate(row.cells) if cell}
    others = {table.file_column, *fields}
    if used <= others and reading.empty_as is None:
        return []
    columns = sorted(used.union(i for i, t in enumerate(table.titles) if t) - others)
    for column in columns:
        if not _identifies_rows(table, column):
            continue
        doubt = (
            f"{table.source}: column {table.title(column)!r} differs in every row, and may be an "
            "id or a caption, and no label. --fields keeps such a column as it is."
        )
        if len(columns) > 1:
            raise InputError(
                f"{doubt} Name the labels with --label-columns, or give that 0 if there are none; "
                f"the columns are {some(map(table.title, columns), 12)}."
            )
        note(f"{doubt} If the list has no labels, pack it with --label-columns 0.")
    return columns


def _identifies_rows(table: Table, column: int) -> bool:
    """Whether it may be an id. Coordinates can differ in every row too, but have other titles."""
    rows = {tuple(row.cells): row for row in table.rows}.values()
    cells = [row.cell(column) for row in rows]
    if len(set(cells)) < len(cells):
        return False
    title = table.titles[column] if table.titles else None
    if title is not None and (not title or _COUNTER_TITLE.fullmatch(title.lower())):
        return True
    many = len(cells) >= _MANY
    whole = [int(match[1]) for match in map(_WHOLE.fullmatch, cells) if match]
    if len(whole) < len(cells):
        return many and not any(map(is_number, cells))
    leads = column == 0 and len(cells) > 1 and max(whole) > 1
    if title is None:
        return many or leads
    consecutive = max(whole) - min(whole) < len(whole)
    return many and (
        leads or consecutive or _ID_TITLE.search(title.lower().replace("_", " ")) is not None
    )


def _cells(table: Table, column: int, reading: ReadOptions, as_names: bool) -> list[str]:
    cells = []
    for row in table.rows:
        cell = row.cell(column)
        if not cell or (cell.lower() in _MISSING and not as_names):
            if reading.empty_as is None:
                raise InputError(
                    f"{table.source} line {row.line:,} has no label in column "
                    f"{table.title(column)!r}: the line is {some(row.cells)}. Fill it in or remove "
                    "the line, give such cells a value with --empty-as, or choose other columns "
                    "with --label-columns."
                )
            cell = reading.empty_as
        cells.append(cell)
    return cells


def _holds_names(table: Table, column: int, cells: list[str]) -> bool:
    """Whether the cells are class names and not numbers. Raises if they could be either."""
    lines = {cell: row.line for cell, row in zip(cells[::-1], table.rows[::-1])}
    lines = {unicodedata.normalize("NFC", cell): line for cell, line in lines.items()}
    words = sorted((cell for cell in lines if not is_number(cell)), key=lines.__getitem__)
    digits = [cell for cell in lines if _FORMATTED_NUMBER.fullmatch(cell)]
    spellings: dict[str, str] = {}
    if words and digits:
        doubt = f"line {lines[words[0]]:,} has {words[0]!r}, which is no plain number"
        if digits[0] != words[0]:
            doubt += f", and line {lines[digits[0]]:,} has {digits[0]!r}"
    elif twins := [w for w in words if spellings.setdefault(normalized(w), w) != w]:
        doubt = (
            f"line {lines[twins[0]]:,} has {twins[0]!r} beside {spellings[normalized(twins[0])]!r}"
        )
    else:
        return bool(words)
    raise InputError(
        f"{table.source}: in column {table.title(column)!r}, {doubt}. Correct it, or take the "
        f"cells as class names just as they are with --names {column + 1}."
    )


def _matched(table: Table, columns: list[int], given: list[Column]) -> list[int]:
    """`columns`, in the order that the --classes file has them."""
    titles = [table.title(column).casefold() for column in columns]
    if len(given) == len(columns) == 1:
        return columns
    wanted = [one.name.casefold() for one in given]
    if sorted(titles) != sorted(wanted) or len(set(titles)) < len(titles):
        raise InputError(
            f"{table.source} has the labels {some(map(table.title, columns), 12)}, but --classes "
            f"has {some((one.name for one in given), 12)}. Choose those with --label-columns."
        )
    return [columns[titles.index(title)] for title in wanted]


def _holds_class_numbers(table: Table, column: int, earlier: Column) -> bool:
    """Whether the cells are numbers, and not names of the classes that --classes gave."""
    if not earlier.classes:
        return True
    numbers = set(map(str, range(len(earlier.classes))))
    named_by_numbers = any(name.isdecimal() for name in earlier.classes)
    return not named_by_numbers and all(row.cell(column) in numbers for row in table.rows)


def _remark_on_tags(table: Table, column: int, classes: list[str], note: Note) -> None:
    tags = {tag for name in classes for tag in re.split("[ |;,]+", name)}
    if len(tags) < len(classes) or any("|" in name for name in classes):
        note(
            f"{table.source}: column {table.title(column)!r} looks like lists of tags, but each "
            "list becomes one class. For multi-label data, give each tag a 0/1 column."
        )


def label_values(
    table: Table, chosen: list[int], given: list[Column], reading: ReadOptions, note: Note
) -> tuple[list[Column], list[list[float]]]:
    """Each `chosen` column's description and values. `given` are --classes's, in that order."""
    forced = {table.column(wanted, "--names") for wanted in reading.names}
    forced |= {
        c for c, earlier in zip(chosen, given) if not _holds_class_numbers(table, c, earlier)
    }
    cells = {column: _cells(table, column, reading, column in forced) for column in chosen}
    named = {c for c in chosen if c in forced or _holds_names(table, c, cells[c])}
    plain = (cell for column in chosen if column not in named for cell in cells[column])
    numbers = Numbers(plain, table.delimiter, reading.decimal)
    columns, values = [], []
    for position, column in enumerate(chosen):
        classes = given[position].classes if given else None
        if column in named:
            classes = (classes or []) if given else ordered(cells[column])
            _remark_on_tags(table, column, classes, note)
            number_of = numbered(dict.fromkeys(cells[column]), classes, table.source)
            values.append([float(number_of[cell]) for cell in cells[column]])
        else:
            remedy = f"; or take the column as class names with --names {column + 1}"
            rows = zip(table.rows, cells[column])
            values.append(
                [_number(table, row, column, cell, numbers, remedy) for row, cell in rows]
            )
        columns.append(Column(table.title(column), classes))
    return columns, values


def _number(
    table: Table, row: Row, column: int, cell: str, numbers: Numbers, remedy: str = ""
) -> float:
    try:
        return numbers.value(cell)
    except NumberError as error:
        raise InputError(
            f"{table.source} line {row.line:,}, column {table.title(column)!r}: {cell!r} "
            f"{error}{remedy}."
        ) from None


def number_cells(table: Table, row: Row, columns: list[int], numbers: Numbers) -> list[float]:
    return [_number(table, row, column, row.cell(column), numbers) for column in columns]


def read_csv(source: Path, reading: ReadOptions, note: Note) -> Listing:
    table, finder = open_table(source, reading, note)
    if (box := box_columns(table)) and not reading.label_columns:
        note(
            f"{source} has the columns {some(map(table.title, box.columns))}, but each row becomes "
            "a record. For one record for each image, with all its boxes, add --boxes."
        )
    field_columns = _field_columns(table, reading)
    chosen = _label_columns(table, field_columns, reading, note)
    columns = reading.given_columns(note)
    if chosen:
        chosen = _matched(table, chosen, columns) if columns else chosen
        columns, values = label_values(table, chosen, columns, reading, note)
        note(
            f"{source}: files are in column {table.title(table.file_column)!r}, and labels in "
            f"{some((column.name for column in columns), 12)}."
        )
        if len(table.rows) > 1 and all(len(set(column)) == 1 for column in values):
            note("All rows have the same label. If it is a placeholder, add --label-columns 0.")
    else:
        values = [[NO_LABEL] * len(table.rows)]
        remark_on_no_labels(source, note)
    fields = _fields(table, field_columns, reading, note)
    entries = [
        Entry(key, label_of(labels), row.cell(table.file_column), row.line, fields=fields[key])
        for key, (row, labels) in enumerate(zip(table.rows, zip(*values)))
    ]
    return Listing(source, entries, finder, columns)
