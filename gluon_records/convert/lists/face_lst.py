"""InsightFace's .lst: an aligned flag, a path, the identity, and perhaps a box and landmarks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...base.messages import Note
from .finder import Finder
from .numbers import is_number

Line = tuple[int, list[str]]  # its number and its cells

_FLAG = re.compile(r"[01]([.,]0+)?")
_TRAILING_NUMBERS = re.compile(r"(.*?)((?: +[-+]?[0-9][-+0-9.,eE]*)+)")


def face_cells(cells: list[str], finder: Finder) -> list[str] | None:
    """The flag, the path and the numbers of a line, or None if it is not in this format."""
    if len(cells) == 2 and (spaced := _TRAILING_NUMBERS.fullmatch(cells[1][:4096])):
        cells = [cells[0], spaced[1], *spaced[2].split()]
    if len(cells) < 3 or not _FLAG.fullmatch(cells[0]) or is_number(cells[1]):
        return None
    return cells if finder.names_image(cells[1]) else None


def remark_on_faces(source: object, lines: Sequence[Line], note: Note) -> None:
    extras = any(len(cells) > 3 for _, cells in lines)
    dropped = "; boxes and landmarks are left out" if extras else ""
    note(f"{source} is read as InsightFace's list: a flag, a path and the identity{dropped}.")
    if unaligned := [number for number, cells in lines if cells[0].startswith("0")]:
        note(
            f"{len(unaligned):,} of its faces, the first on line {unaligned[0]:,}, "
            f"{'is' if len(unaligned) == 1 else 'are'} flagged as not aligned. They are stored "
            "whole, not aligned or cropped: do that before packing."
        )
