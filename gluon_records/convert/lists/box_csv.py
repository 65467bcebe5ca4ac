"""A CSV with one row for each box."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

from ...base.messages import Note, some
from ...errors import InputError
from ..classes import Column
from .annotations import Annotated, boxes_listing, number_classes, stated_size
from .box_columns import (
    BoxColumns,
    angle_columns,
    box_columns,
    chosen_box,
    class_column,
    crowd_columns,
    size_columns,
    titled_box,
)
from .details import Details
from .entries import Listing, ReadOptions
from .labelled_csv import check_widths, label_values, number_cells
from .numbers import Numbers, is_number
from .table import Row, Table, open_table

_ONE_CLASS = "object"
_MARKED = re.compile(r"1([.,]0*)?|true|yes", re.IGNORECASE)
_NAME_THEM = "--label-columns CLASS XMIN YMIN XMAX YMAX"


def _refuse_angles(table: Table) -> None:
    """Tools differ on an angle's unit, and on the point that the box turns about."""
    for column in angle_columns(table):
        for row in table.rows:
            if is_number(cell := row.cell(column)) and re.search("[1-9]", cell):
                raise InputError(
                    f"{table.source} line {row.line:,} has {cell!r} in column "
                    f"{table.title(column)!r}, and turned boxes are not read from a CSV. Export "
                    "upright boxes. If that column does not turn the box, name the others with "
                    f"{_NAME_THEM}."
                )


def _crowd_lines(table: Table, class_column: int | None) -> set[int]:
    """The lines whose box is around a crowd. Open Images writes -1 where it is not known."""
    columns = set(crowd_columns(table)) - {class_column}
    return {row.line for row in table.rows for one in columns if _MARKED.fullmatch(row.cell(one))}


def _columns(table: Table, reading: ReadOptions) -> tuple[int | None, BoxColumns]:
    """The column of the class, if there is one, and the columns of the box."""
    if reading.label_columns:
        chosen = [table.column(wanted, "--label-columns") for wanted in reading.label_columns]
        if len(chosen) not in (4, 5):
            raise InputError(
                f"with --boxes, name five columns, as in {_NAME_THEM}, not {len(chosen)}. Leave "
                "the class out if all boxes are of one."
            )
        for four in combinations(chosen, 4):
            if titled := titled_box(table, four):
                return next((one for one in chosen if one not in four), None), titled
        return chosen[0] if len(chosen) == 5 else None, chosen_box(table, chosen[-4:])
    first = table.titles or table.rows[0].cells
    remedy = f"Name them by title or number, with {_NAME_THEM}; the first row is {some(first, 12)}."
    if not (titled := box_columns(table)):
        raise InputError(f"{table.source} has no columns titled xmin, ymin, xmax, ymax. {remedy}")
    _refuse_angles(table)
    column = class_column(table)
    used = {table.file_column, *titled.columns, *size_columns(table, titled)}
    used.update(crowd_columns(table))
    if column is None and any(title for i, title in enumerate(table.titles) if i not in used):
        raise InputError(
            f"it is not clear which column of {table.source} holds the class. {remedy} If all "
            "boxes are of one class, name only the last four."
        )
    return column, titled


def _are_sizes_of_boxes(rows: Iterable[list[float]], box: BoxColumns) -> bool:
    """Whether the width and height that follow each box in `rows` are its own, not its image's."""
    off_corner = False  # where a box as large as its image could not start
    for *values, width, height in rows:
        xmin, ymin, xmax, ymax = box.corners(*values)
        if abs(xmax - xmin - width) > 1 or abs(ymax - ymin - height) > 1:
            return False
        off_corner |= max(xmin, ymin) > 1
    return off_corner


def _classes(
    table: Table, column: int | None, reading: ReadOptions, note: Note
) -> tuple[list[str] | None, list[float]]:
    if column is None:
        classes, numbers = number_classes(table.source, [_ONE_CLASS], reading, note)
        return classes, [numbers[_ONE_CLASS]] * len(table.rows)
    given = reading.given_columns(note)
    (named,), (values,) = label_values(table, [column], given[:1], reading, note)
    for row, value in zip(table.rows, values):
        if value < 0 or not value.is_integer():
            raise InputError(
                f"{table.source} line {row.line:,} has the class {row.cell(column)!r}. Number the "
                f"classes from 0, or take the cells as class names with --names {column + 1}."
            )
    return named.classes, values


def read_box_csv(source: Path, reading: ReadOptions, note: Note) -> Listing:
    table, finder = open_table(source, reading, note)
    check_widths(table, ragged=not table.titles)
    column, box = _columns(table, reading)
    sized = size_columns(table, box)
    cells = (row.cell(one) for row in table.rows for one in box.columns + sized)
    numbers = Numbers(cells, table.delimiter, reading.decimal)

    def values(row: Row, columns: list[int]) -> list[float]:
        return number_cells(table, row, columns, numbers)

    # A row with neither a class nor a box stands for an image without objects.
    filled = box.columns if column is None else [column, *box.columns]
    rows = [row for row in table.rows if any(map(row.cell, filled))]
    classes, labels = _classes(table._replace(rows=rows), column, reading, note)
    class_of = {row.line: label for row, label in zip(rows, labels)}
    measured = (values(row, box.columns + sized) for row in rows if all(map(row.cell, sized)))
    if sized and _are_sizes_of_boxes(measured, box):
        sized = []
    crowds = _crowd_lines(table, column) & class_of.keys()
    names = {row.cell(table.file_column) for row in table.rows}
    identities = {name: finder.identity(name) or name for name in names}
    images: dict[str, Annotated] = {}
    for row in table.rows:
        name = row.cell(table.file_column)
        size = stated_size(*values(row, sized)) if sized and all(map(row.cell, sized)) else None
        image = images.setdefault(
            identities[name], Annotated(len(images), name, [], size, row.line, details=[])
        )
        if size and size != image.size:
            problem = f"has another width or height on line {row.line:,}" if image.size else None
            images[identities[name]] = image._replace(size=size, problem=problem)
        is_crowd = row.line in crowds
        is_crowd_without_box = is_crowd and not any(map(row.cell, box.columns))
        if row.line in class_of and not is_crowd_without_box:
            corners = box.corners(*values(row, box.columns))
            image.add((class_of[row.line], *corners), Details(is_crowd))
    where = "all are of one class" if column is None else f"classes in {table.title(column)!r}"
    note(f"{source}: boxes are in {some(map(table.title, box.columns))}, and {where}.")
    return boxes_listing(
        source, list(images.values()), finder, Column("class", classes), reading, note
    )
