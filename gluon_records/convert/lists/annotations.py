"""What the readers of boxes share: from the objects of each image to a listing."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...base.messages import Note, counted, some
from ...errors import InputError, Key
from ...records.annotation import FIELD_NAME, IMAGE_ID
from ..classes import Column, class_names, normalized, numbered
from .details import Details, draft_of
from .entries import BoxScale, Entry, Listing, ReadOptions
from .finder import Finder

_HEADER = 2
LARGEST_FRACTION = 1.5
WITHOUT_DETAILS = "correct that, or store only the detection label with --boxes-only"
_PLAIN = Details()

Box = tuple[float, ...]  # xmin, ymin, xmax, ymax


class Annotated(NamedTuple):
    """An object is its class number, xmin, ymin, xmax, ymax and any extras."""

    key: Key
    name: str
    objects: list[tuple[float, ...]]
    size: tuple[float, float] | None = None  # as the annotations state it
    line: int = 0
    problem: str | None = None
    details: list[Details] | None = None  # of each object, which may then be a crowd
    image_id: int | str | None = None  # the source's own, where that is not the key

    def add(self, one: tuple[float, ...], details: Details) -> None:
        assert self.details is not None
        self.objects.append(one)
        self.details.append(details)

    def chosen(self, *, crowds: bool) -> list[tuple[tuple[float, ...], Details]]:
        """The crowds or the single objects, each with its details."""
        details = self.details or [_PLAIN] * len(self.objects)
        return [pair for pair in zip(self.objects, details) if pair[1].is_crowd == crowds]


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


def _ids_by_name(
    source: Path, names_by_id: dict[Any, str], used_ids: Container[Any], note: Note
) -> dict[str, Any]:
    """Return the id that each name's objects have. It is empty if one name has several such ids.

    Roboflow lists a category without objects first, which often has the name of a real one.
    """
    used = {key: name for key, name in names_by_id.items() if key in used_ids}
    if twice := [name for name, count in Counter(used.values()).items() if count > 1]:
        note(
            f"The objects named {some(twice)} have several category ids in {source}, so no "
            "category_ids are stored. To evaluate by those, give each category its own name."
        )
        return {}
    return {name: key for key, name in [*names_by_id.items(), *used.items()]}


def class_column(
    source: Path,
    names_by_id: dict[Any, str],
    reading: ReadOptions,
    note: Note,
    used_ids: Container[Any] = (),
) -> tuple[Column, dict[Any, int]]:
    """As `number_classes`, for a source that gives its classes ids. Returns each id's number."""
    names = list(dict.fromkeys(names_by_id.values()))
    if len(names) < len(names_by_id):
        note(f"{source} has categories of the same name, and each name becomes one class.")
    classes, by_name = number_classes(source, names, reading, note)
    numbers = {key: by_name[name] for key, name in names_by_id.items()}
    own_ids = _ids_by_name(source, names_by_id, used_ids, note)
    ids_by_number = {by_name[name]: key for name, key in own_ids.items()}
    ids = [ids_by_number.get(number) for number in range(len(classes))]
    return Column("class", classes or None, ids if own_ids else None), numbers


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


def _has_area(one: tuple[float, ...]) -> bool:
    return one[1] != one[3] and one[2] != one[4]


def _largest_coordinate(images: list[Annotated]) -> float:
    """That of the single objects, or else of the crowds."""
    for crowds in (False, True):
        objects = (one for image in images for one, _ in image.chosen(crowds=crowds))
        if (largest := max((max(one[1:5]) for one in objects), default=None)) is not None:
            return largest
    return math.inf


def _most_keypoints(images: list[Annotated]) -> int:
    keypoints = (one.keypoints for image in images for one in image.details or ())
    return max((len(points) for points in keypoints if points is not None), default=0)


def _entry(image: Annotated, width: int, scale: BoxScale) -> Entry:
    objects = [one for one, _ in image.chosen(crowds=False)]
    label = (_HEADER, width, *(value for one in filter(_has_area, objects) for value in one))
    problem = image.problem or _problem(objects)
    return Entry(image.key, label, image.name, image.line, None, problem, boxes=scale)


def _with_fields(entry: Entry, image: Annotated, keypoint_count: int) -> Entry:
    singles, crowds = image.chosen(crowds=False), image.chosen(crowds=True)
    if problem := _problem([one for one, _ in crowds]):
        return entry._replace(problem=f"{problem}, around a crowd: {WITHOUT_DETAILS}")
    kept = [pair for pair in singles + crowds if _has_area(pair[0])]
    draft = draft_of([one for one, _ in kept], [rest for _, rest in kept], keypoint_count)
    own_id = {} if image.image_id is None else {IMAGE_ID: image.image_id}
    return entry._replace(fields={FIELD_NAME: draft, **own_id})


def _remark_on_boxes(source: str, images: list[Annotated], boxes_only: bool, note: Note) -> None:
    flat: list[str] = []
    boxes = crowds = bare = 0
    for image in images:
        singles = sum(_has_area(one) for one, _ in image.chosen(crowds=False))
        boxes += singles
        crowds += sum(_has_area(one) for one, _ in image.chosen(crowds=True))
        bare += not singles and not image.problem
        flat += [image.name for one in image.objects if not _has_area(one)]
    around = f"{counted(crowds, 'box', 'boxes')} around crowds or regions to ignore"
    if crowds and boxes_only:
        note(f"Left out {around}, which are not single objects.")
    elif crowds:
        note(f"Stored {around}, outside the detection label. The target key 'iscrowd' gives them.")
    if flat:
        left_out = counted(len(flat), "box that has", "boxes that have")
        note(f"Left out {left_out} no area, in {some(dict.fromkeys(flat))}.")
    found = f"{counted(boxes, 'box', 'boxes')} in {counted(len(images), 'image')}"
    without = f", of which {counted(bare, 'has', 'have')} none" if bare else ""
    note(f"{source} has {found}{without}.")


def _remark_on_outlines(images: list[Annotated], note: Note) -> None:
    """Where only some objects have one, the others would stop a run that asks for masks."""
    bare: list[str] = []
    total = 0
    for image in filter(lambda image: not image.problem, images):
        details = [rest for one, rest in zip(image.objects, image.details or ()) if _has_area(one)]
        bare += [image.name for rest in details if rest.outline is None]
        total += len(details)
    if 0 < len(bare) < total:
        objects = counted(len(bare), "of the objects has", "of the objects have")
        note(f"{objects} only a box and no outline, in {some(dict.fromkeys(bare), 3)}.")


def boxes_listing(
    source: Path,
    images: list[Annotated],
    finder: Finder,
    column: Column,
    reading: ReadOptions,
    note: Note,
    *,
    width: int = 5,
    fractions: bool = False,
    keypoint_count: int = 0,
    split: str | None = None,
) -> Listing:
    """Each object has `width` values. Labels keep the source's units until the image is read.

    `fractions` and `keypoint_count` are for a format that states them. Otherwise the values tell.
    """
    if not fractions and (largest := _largest_coordinate(images)) <= LARGEST_FRACTION:
        note(f"No box of {source} reaches beyond {largest:g}, so they are taken for fractions.")
        fractions = True
    keypoint_count = keypoint_count or _most_keypoints(images)
    entries = []
    for image in images:
        entry = _entry(image, width, BoxScale(image.size, fractions))
        if not entry.problem and not reading.boxes_only:
            entry = _with_fields(entry, image, keypoint_count)
        entries.append(entry)
    subject = f"The split {split!r} of {source}" if split else str(source)
    _remark_on_boxes(subject, images, reading.boxes_only, note)
    if not reading.boxes_only:
        _remark_on_outlines(images, note)
    return Listing(source, entries, finder, [column])
