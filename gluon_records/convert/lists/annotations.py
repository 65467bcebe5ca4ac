"""What the readers of boxes share: from the objects of each image to a listing."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...base.messages import Note, counted, some
from ...errors import InputError, Key
from ..classes import Column, class_names, normalized, numbered
from .entries import BoxScale, Entry, Listing, ReadOptions
from .finder import Finder

_HEADER = 2
LARGEST_FRACTION = 1.5

Box = tuple[float, ...]  # xmin, ymin, xmax, ymax


class Annotated(NamedTuple):
    """An object is its class number, xmin, ymin, xmax, ymax and any extras."""

    key: Key
    name: str
    objects: list[tuple[float, ...]]
    size: tuple[float, float] | None = None  # as the annotations state it
    line: int = 0
    problem: str | None = None


def stated_size(width: float | None, height: float | None) -> tuple[float, float] | None:
    """Labelling tools write 0 where they do not know."""
    return (width, height) if width and height else None


def around_turned(box: Box, degrees: float) -> Box:
    """The upright box around one that is turned about its centre, either way."""
    xmin, ymin, xmax, ymax = box
    if not degrees or xmin >= xmax or ymin >= ymax:
        return box
    if not math.isfinite(degrees):
        return (math.nan,) * 4
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    width, height = xmax - xmin, ymax - ymin
    across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    x, y = (xmin + xmax) / 2, (ymin + ymax) / 2
    return x - across, y - down, x + across, y + down


def remark_on_crowds(count: int, note: Note) -> None:
    if count:
        boxes = counted(count, "box", "boxes")
        note(f"Left out {boxes} around crowds or regions to ignore, which are not single objects.")


def number_classes(
    source: Path, names: Sequence[str], reading: ReadOptions, note: Note
) -> tuple[list[str], dict[str, int]]:
    """The classes, which are `names` unless --classes gives them, and the number of each name."""
    classes = class_names(reading.given_columns(note)) if reading.classes else list(names)
    spellings: dict[str, str] = {}
    if twins := [name for name in names if spellings.setdefault(normalized(name), name) != name]:
        note(
            f"{source} has classes that differ from others only in case or spacing: {some(twins)}. "
            "They stay apart; if they are the same, correct the annotations."
        )
    return classes, numbered(names, classes, source)


def images_folder(
    source: Path, likely: Iterable[Path], names: Sequence[str], reading: ReadOptions, note: Note
) -> Finder:
    """Look in --root if it is given. Else prefer the first `likely` folder, then any other."""
    if reading.root:
        return reading.finder(source)
    first, *others = (Finder(folder, reading.exts) for folder in dict.fromkeys(likely))
    found = [finder for finder in (first, *others) if any(map(finder.exists, names[:20]))]
    if not found or found[0] is first:
        return first
    if len(found) > 1:
        raise InputError(
            f"the images of {source} could be those in {found[0].root} or in {found[1].root}. "
            "Name the folder with --root."
        )
    note(f"The images of {source} are taken from {found[0].root}; --root names another folder.")
    return found[0]


def _problem(objects: list[tuple[float, ...]]) -> str | None:
    for _, *box in (one[:5] for one in objects):
        finite = all(map(math.isfinite, box))
        if not finite or box[0] > box[2] or box[1] > box[3]:
            return "has a box from ({:g}, {:g}) to ({:g}, {:g}), which ".format(*box) + (
                "ends before it starts" if finite else "is not finite"
            )
    return None


def boxes_listing(
    source: Path,
    images: list[Annotated],
    finder: Finder,
    classes: list[str] | None,
    note: Note,
    width: int = 5,
) -> Listing:
    """Each object has `width` values. Labels keep the source's units until the image is read."""
    largest = max((max(one[1:5]) for image in images for one in image.objects), default=math.inf)
    if fractions := largest <= LARGEST_FRACTION:
        note(f"No box of {source} reaches beyond {largest:g}, so they are taken for fractions.")
    entries, flat, boxes, bare = [], [], 0, 0
    for image in images:
        objects = [one for one in image.objects if one[1] != one[3] and one[2] != one[4]]
        flat += [image.name] * (len(image.objects) - len(objects))
        boxes, bare = boxes + len(objects), bare + (not objects and not image.problem)
        label = (_HEADER, width, *(value for one in objects for value in one))
        problem = image.problem or _problem(image.objects)
        scale = BoxScale(image.size, fractions)
        entries.append(Entry(image.key, label, image.name, image.line, None, problem, boxes=scale))
    if flat:
        left_out = counted(len(flat), "box that has", "boxes that have")
        note(f"Left out {left_out} no area, in {some(dict.fromkeys(flat))}.")
    found = f"{counted(boxes, 'box', 'boxes')} in {counted(len(images), 'image')}"
    without = f", of which {counted(bare, 'has', 'have')} none" if bare else ""
    note(f"{source} has {found}{without}.")
    return Listing(source, entries, finder, [Column("class", classes)])
