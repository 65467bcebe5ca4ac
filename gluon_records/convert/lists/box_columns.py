"""The columns of a CSV of boxes, by the titles that labelling tools give them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import InputError
from .table import Table

# Each has a title for the four columns, and whether the last two are a width and a height.
# A bare x and y could be a corner or the centre, and so are not here.
_BOXES = [
    (("xmin", "ymin", "xmax", "ymax"), False),
    (("minx", "miny", "maxx", "maxy"), False),
    (("x1", "y1", "x2", "y2"), False),
    (("left", "top", "right", "bottom"), False),
    (("bboxx", "bboxy", "bboxwidth", "bboxheight"), True),
    (("xmin", "ymin", "width", "height"), True),
    (("left", "top", "width", "height"), True),
]
_SIZES = [("imagewidth", "imageheight"), ("imgwidth", "imgheight"), ("width", "height")]
_CENTRE = re.compile("cent(er|re)|mid|^(cx|xc)$")
_CLASSES = ("classname", "labelname", "categoryname", "class", "label", "category")
_CLASS_IDS = ("classid", "labelid", "categoryid", "name")


class BoxColumns(NamedTuple):
    columns: list[int]
    has_extent: bool = False

    def corners(self, *values: float) -> tuple[float, ...]:
        x, y, width, height = values
        return (x, y, x + width, y + height) if self.has_extent else values


def _plain(title: str) -> str:
    """Case, punctuation and "(px)" do not count."""
    return re.sub(r"\(.*\)|[\W_]", "", title.casefold())


def _find(table: Table, wanted: Sequence[str]) -> list[int]:
    """The columns with the `wanted` titles, or none if any title is missing or repeated."""
    titles = list(map(_plain, table.titles))
    titles[table.file_column : table.file_column + 1] = [""]
    found = all(titles.count(title) == 1 for title in wanted)
    return list(map(titles.index, wanted)) if found else []


def box_columns(table: Table) -> BoxColumns | None:
    for titles, has_extent in _BOXES:
        # With x3, the columns are the points of a polygon.
        if (columns := _find(table, titles)) and not _find(table, ["x3"]):
            return BoxColumns(columns, has_extent)
    return None


def chosen_box(table: Table, columns: list[int]) -> BoxColumns:
    """The four columns that the user named. Their titles tell a corner from a size or centre."""
    x, _, third, fourth = (_plain(table.title(column)) for column in columns)
    if _CENTRE.search(x):
        raise InputError(
            f"{table.source}: column {table.title(columns[0])!r} seems to hold the centres of the "
            "boxes, which are not read. Export their corners, as xmin, ymin, xmax and ymax."
        )
    return BoxColumns(columns, third.endswith(("w", "width")) and fourth.endswith(("h", "height")))


def size_columns(table: Table, box: BoxColumns) -> list[int]:
    """The columns of the image's width and height, or none."""
    found = (_find(table, titles) for titles in _SIZES)
    return next((pair for pair in found if pair and not set(pair) & set(box.columns)), [])


def class_column(table: Table) -> int | None:
    for titles in (_CLASSES, _CLASS_IDS):
        if found := [column for title in titles for column in _find(table, [title])]:
            return found[0] if len(found) == 1 else None
    return None
