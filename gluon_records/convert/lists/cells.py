"""A CSV's cells as the values of fields: text exactly as it is written, or numbers."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...base.messages import Note, some
from ...errors import InputError

_SAMPLE = 200
_TEXT_TITLE = re.compile(
    "caption|te?xt|prompt|title|descr|sentence|question|answer|transcr|comment|name|word|^alt$",
    re.IGNORECASE,
)
_MEASURE_TITLE = re.compile(
    r"(id|idx|index|number|count|len|length|score|similarity|size)$|^(n|num)[ _]", re.IGNORECASE
)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,37}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)")
_WORDS = {"true": True, "false": False, "nan": math.nan, "inf": math.inf, "-inf": -math.inf}


def _reader(text: str, delimiter: str, **options: Any) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, **options)


def _is_padded(text: str, delimiter: str) -> bool:
    """Whether a space follows every separator, as in a file that was typed."""
    rows = _reader(text, delimiter, skipinitialspace=True)
    lines = io.StringIO(text, newline="").readlines(1 << 20)
    start, padded = 0, 0
    for _, cells in zip(range(_SAMPLE), rows):
        written = "".join(lines[start : rows.line_num])
        start = rows.line_num
        filled = sum(map(bool, cells[1:]))
        if written and written.count(delimiter + " ") < filled:
            return False
        padded += filled
    return padded > 0


def exact_rows(source: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and its cells, which keep their spaces and line breaks."""
    line, usual_limit = 1, csv.field_size_limit()
    csv.field_size_limit(max(usual_limit, min(len(text), 2**31 - 1)))
    try:
        skips_spaces = delimiter == " " or _is_padded(text, delimiter)
        reader = _reader(text, delimiter, skipinitialspace=skips_spaces, strict=True)
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source} line {line:,} cannot be read ({error}). If a cell has a quote, put quotes "
            "around the whole cell, and double those inside it."
        ) from None
    finally:
        csv.field_size_limit(usual_limit)


def _plain_value(cell: str, decimal: str) -> int | float | bool | None:
    """The number or the truth that a cell spells in the usual way, or else None."""
    if _INTEGER.fullmatch(cell):
        return int(cell)
    number = cell.replace(decimal, ".") if decimal == "." or "." not in cell else ""
    if _DECIMAL.fullmatch(number) and math.isfinite(float(number)):
        return float(number)
    return _WORDS.get(cell.lower())


def _plain_values(cells: Sequence[str], decimal: str) -> list[Any] | None:
    """Return the column as numbers or as truths, or None if it is text."""
    values = []
    for cell in cells:
        values.append(_plain_value(cell.strip(), decimal))
        if values[-1] is None and cell.strip():
            return None
    kinds = {type(value) for value in values if value is not None}
    if kinds == {float} and not any(value is not None and math.isfinite(value) for value in values):
        return None  # Nan is also a name
    if kinds == {int, float}:
        is_exact = all(float(value) == value for value in values if isinstance(value, int))
        return [None if one is None else float(one) for one in values] if is_exact else None
    return values if len(kinds) == 1 else None


def typed_columns(
    source: Path,
    columns: dict[str, list[str]],
    note: Note,
    *,
    texts: Sequence[str],
    decimal_marks: str,
) -> dict[str, list[Any]]:
    """Return each column's values. The titles among `texts` stay text, as captions do."""
    typed: dict[str, list[Any]] = {}
    for title, cells in columns.items():
        is_text = title in texts or (_TEXT_TITLE.search(title) and not _MEASURE_TITLE.search(title))
        readings = (_plain_values(cells, mark) for mark in ("" if is_text else decimal_marks))
        typed[title] = next(filter(None, readings), cells)
    if numbers := [title for title in columns if typed[title] is not columns[title]]:
        note(f"{source}: {some(numbers, 12)} became numbers or truths; --names keeps text as text.")
    return typed


def decimal_marks(delimiter: str, decimal: str | None) -> str:
    """Where semicolons separate the cells, a comma may be the decimal mark."""
    return decimal or (".," if delimiter == ";" else ".")
