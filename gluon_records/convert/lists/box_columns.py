"""The columns of a CSV of boxes, by the titles that labelling tools give them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import InputError
from .table import Table

# Each has a title for the four columns, and whether the last two are a width and a height.
# A bare x and y could be a corner or the centre, and so are not here.
_CORNERS = [
    ("xmin", "ymin", "xmax", "ymax"),
    ("minx", "miny", "maxx", "maxy"),
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("left", "top", "right", "bottom"),
    ("xstart", "ystart", "xend", "yend"),
    ("startx", "starty", "endx", "endy"),
]
# A bare width and height come last, since beside another pair they are the image's.
_EXTENTS = [("bboxwidth", "bboxheight"), ("boxwidth", "boxheight"), ("w", "h"), ("width", "height")]
_BOXES = [(titles, False) for titles in _CORNERS]
_BOXES += [
    ((x, y, *extent), True) for extent in _EXTENTS for x, y, *_ in [("bboxx", "bboxy"), *_CORNERS]
]
# Where the user names the columns, x and y are a corner.
_NAMED_BOXES = _BOXES + [(("x", "y", *extent), True) for extent in _EXTENTS]
_CROWDS = ("iscrowd", "isgroupof", "ignore")
_ANGLES = ("rotation", "angle", "theta")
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


def _without_shared_ends(titles: list[str]) -> list[str]:
    """As box_x0_px and box_y1_px are x0 and y1."""
    while all(titles) and len({title[0] for title in titles}) == 1:
        titles = [title[1:] for title in titles]
    while all(titles) and len({title[-1] for title in titles}) == 1:
        titles = [title[:-1] for title in titles]
    return titles


def titled_box(table: Table, columns: Sequence[int]) -> BoxColumns | None:
    """The four `columns` in the order that their titles give them, if those are known ones."""
    plain = [_plain(table.title(column)) for column in columns]
    for titles in (plain, _without_shared_ends(plain)):
        for known, has_extent in _NAMED_BOXES:
            if sorted(titles) == sorted(known):
                return BoxColumns([columns[titles.index(title)] for title in known], has_extent)
    return None


def corner_places(titles: Sequence[str]) -> list[int]:
    """The places of a box's corners among the titles of a list's labels, or none."""
    plain = list(map(_plain, titles))
    known = next((corners for corners in _CORNERS if set(corners) <= set(plain)), ())
    return [plain.index(title) for title in known]


def crowd_columns(table: Table) -> list[int]:
    """The columns that mark a crowd or a region to ignore, such as Open Images' IsGroupOf."""
    return [column for title in _CROWDS for column in _find(table, [title])]


def angle_columns(table: Table) -> list[int]:
    return [column for title in _ANGLES for column in _find(table, [title])]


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
