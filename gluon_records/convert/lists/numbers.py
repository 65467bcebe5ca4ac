"""Labels as spreadsheets in any country write them."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from ...records.header import EXACT_INTEGERS

_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_PLAIN = {
    point: re.compile(
        rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}'’\xa0\u202f][0-9]{{3}})+)"  # noqa: RUF001
        rf"(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for point, group in (".,", ",.")
}
# The minus sign, and the full-width forms of ASCII.
_LOOKALIKES = {0x2212: ord("-"), **{0xFEE0 + code: code for code in range(0x21, 0x7F)}}
_LARGEST = float(np.finfo(np.float32).max)


class NumberError(Exception):
    """The message completes a sentence that starts with the cell."""


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number."""
    cell = cell.translate(_LOOKALIKES)
    return {
        point: float(re.sub(rf"[^-+0-9eE{point}]", "", cell).replace(",", "."))
        for point, pattern in _PLAIN.items()
        if pattern.fullmatch(cell)
    }


def is_number(cell: str) -> bool:
    return cell.lower() in _TRUTHS or bool(_readings(cell))


class Numbers:
    """Parses cells. For one like 1,234, --decimal decides, else other cells, else the delimiter."""

    def __init__(self, cells: Iterable[str], delimiter: str, decimal: str | None) -> None:
        self._readings = {cell: _readings(cell) for cell in set(cells)}
        self._forced = decimal
        evidence = {next(iter(one)) for one in self._readings.values() if len(one) == 1}
        self._point = next(iter(evidence)) if len(evidence) == 1 else None
        self._usual = None if evidence else "," if delimiter == ";" else "."

    def value(self, cell: str) -> float:
        if cell.lower() in _TRUTHS:
            return _TRUTHS[cell.lower()]
        values = self._readings[cell]
        if self._forced:
            values = {self._forced: values[self._forced]} if self._forced in values else {}
        if not values:
            mark = f" with the decimal mark {self._forced!r}" if self._forced else ""
            raise NumberError(f"is not a number{mark}. Correct it")
        value = next(iter(values.values()))
        if len(set(values.values())) > 1:
            point = self._point or (self._usual if str(self._usual) in cell else None)
            if point is None:
                raise NumberError(
                    f"could be {values['.']:g} or {values[',']:g}. Say which is the decimal mark, "
                    "with --decimal . or --decimal ,"
                )
            value = values[point]
        if abs(value) > _LARGEST or (abs(value) > EXACT_INTEGERS and not _survives(value)):
            raise NumberError(
                f"does not fit a float32 label, which holds every integer only up to "
                f"{EXACT_INTEGERS:,}. Number the classes from 0, or scale the values"
            )
        return value


def _survives(value: float) -> bool:
    return not value.is_integer() or float(np.float32(value)) == value
