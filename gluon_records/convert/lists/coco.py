"""COCO's JSON: a list of images, one of categories, and one of annotations that joins them."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from ...base.messages import Note, counted, some
from ...errors import InputError
from ...records.annotation import IMAGE_ID, NO_ID
from . import captions, coco_details
from .annotations import (
    WITHOUT_DETAILS,
    Annotated,
    Box,
    boxes_listing,
    class_column,
    images_folder,
    stated_size,
)
from .coco_boxes import FIELDS, UnreadMode, box_of, has_box, is_crowd
from .details import Details
from .endings import find_by_endings, is_foreign, parts_of
from .entries import NO_LABEL, Entry, Listing, ReadOptions, remark_on_no_labels
from .finder import Finder
from .outlines import Malformed, Runs
from .text import read_text

_PARTS = "images", "annotations", "categories"
_USED = {*_PARTS, "id", "name", "file_name", "coco_url", "width", "height"}
_USED |= {"image_id", "category_id", "caption", *FIELDS, *coco_details.FIELDS}


class _Object(NamedTuple):
    """One of the file's annotations."""

    image: int | str
    category: int | str
    is_crowd: bool
    box: Box
    details: Details | Malformed
    has_id: bool


def _used(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Outlines are most of a file, and take a tenth of the memory as arrays, so they are made now.

    Beside a bbox, only the fact that there was a segmentation stays under that name.
    """
    item = {key: value for key, value in pairs if key in _USED}
    if "image_id" in item and "category_id" in item:
        item["details"] = coco_details.details_of(item)
        item.pop("keypoints", None)
    if "segmentation" in item and has_box(item):
        item["segmentation"] = bool(item["segmentation"])
    return item


def _load(source: Path, reading: ReadOptions, note: Note) -> dict[str, list[Any]]:
    text = read_text(source, reading.text_encoding, note, exact=not reading.boxes).content
    try:
        content = json.loads(text, object_pairs_hook=_used)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{source} is not JSON ({error}). Correct it there, or export it again."
        ) from None
    parts = {"annotations": [], "categories": [], **content} if isinstance(content, dict) else {}
    if not all(isinstance(parts.get(part), list) for part in _PARTS):
        remedy = "Export the boxes as COCO, as Pascal VOC, or as a CSV with one row for each"
        raise InputError(
            f"{source} is not in COCO's format, which has the lists {some(_PARTS)}. "
            f"{remedy if reading.boxes else 'Save the list as a CSV'}."
        )
    return parts


def _require_boxes(source: Path, parts: dict[str, list[Any]]) -> None:
    has_shape = (
        "bbox" in text or "segmentation" in text for text in map(str, parts["annotations"])
    )
    if parts["annotations"] and not any(has_shape):
        raise InputError(
            f"no annotation of {source} has a bbox. Of COCO's own files, give one that is named "
            "like instances_val2017.json, or leave out --boxes to pack captions."
        )


def _id(value: Any) -> int | str:
    """Tools write the same id as 7, 7.0 and "7"."""
    if isinstance(value, str):
        return int(value) if value.isdecimal() and str(int(value)) == value else value
    if isinstance(value, bool) or value != int(value):
        raise ValueError(value)
    return int(value)


def _text(value: Any) -> str:
    if not isinstance(value, (str, int)) or not str(value).strip():
        raise ValueError(value)
    return str(value).strip()


def _category(item: Any) -> tuple[int | str, str]:
    return _id(item["id"]), _text(item["name"])


def _image(item: Any) -> tuple[int | str, Annotated]:
    size = stated_size(float(item.get("width") or 0), float(item.get("height") or 0))
    name = _text(item.get("file_name") or item["coco_url"])
    return _id(item["id"]), Annotated(_id(item["id"]), name, [], size, details=[])


def _annotation(item: Any) -> _Object:
    image, category = _id(item["image_id"]), _id(item["category_id"])
    has_id = item.get("id") is not None
    return _Object(image, category, is_crowd(item), box_of(item), item["details"], has_id)


def _caption(item: Any) -> tuple[int | str, str]:
    if not isinstance(item["caption"], str):
        raise TypeError(item)
    return _id(item["image_id"]), item["caption"]


_NEEDS = {
    "captions": (_caption, "an image_id, and text as its caption"),
    "categories": (_category, "an id and a name"),
    "images": (_image, "an id, a file_name or a coco_url, and numbers as any width and height"),
    "annotations": (
        _annotation,
        "an image_id, a category_id and a bbox of four numbers or an outline",
    ),
}


def _items(source: Path, parts: dict[str, list[Any]], part: str, kind: str = "") -> list[Any]:
    parse, needs = _NEEDS[kind or part]
    items = parts[part]
    for number, item in enumerate(items):
        try:
            items[number] = parse(item)
        except UnreadMode as error:
            raise InputError(f"{source}: item {number + 1:,} of {part!r} {error}") from None
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            if isinstance(item, dict):
                item.pop("details", None)
            raise InputError(
                f"{source}: item {number + 1:,} of {part!r} needs {needs}, but has "
                f"{str(item)[:200]}. Correct or remove it."
            ) from None
    return items


def _by_id(source: Path, parts: dict[str, list[Any]], part: str) -> dict[int | str, Any]:
    found: dict[int | str, Any] = {}
    for key, value in _items(source, parts, part):
        if key in found:
            raise InputError(
                f"{source}: two of its {part} have the id {key!r}. Change one of them."
            )
        found[key] = value
    return found


def _likely_folders(source: Path) -> list[Path]:
    """COCO itself has annotations/instances_val2017.json and val2017/."""
    home, split = source.parent, source.stem.rpartition("_")[2]
    above = Path(os.path.normpath(home / os.pardir))
    names = "images", "data", split, f"images/{split}"
    return [home, *(folder / name for folder in (home, above) for name in names)]


def _finder(source: Path, names: list[str], reading: ReadOptions, note: Note) -> Finder:
    likely, probes = _likely_folders(source), names[:20]
    first = Finder(source.parent, reading.exts)
    if probes and all(is_foreign(name) and not first.exists(name) for name in probes):
        endings = [parts_of(name)[-2:] for name in probes]
        probes = [ending[-1] for ending in endings]
        if not any((folder / probe).is_file() for folder in likely for probe in probes):
            # LVIS's URLs end in COCO's folders, such as val2017/000000000139.jpg.
            likely.append(Path(os.path.normpath(source.parent / os.pardir)))
            probes = ["/".join(ending) for ending in endings]
    finder = images_folder(source, likely, probes, reading, note)
    find_by_endings(finder, names, note)
    return finder


def _size_of_runs(image: Annotated) -> tuple[float, float] | None:
    """The size that the image's run lengths must have, if anything has shown it."""
    outlines = (one.outline for one in image.details or ())
    return next((one.size for one in outlines if isinstance(one, Runs)), image.size)


def _fault(details: Details | Malformed, image: Annotated) -> str | None:
    """What is wrong with the details of an object of this image."""
    if isinstance(details, Malformed):
        return str(details)
    if isinstance(details.outline, Runs) and (size := _size_of_runs(image)):
        # A stated size may be that of a turned image, which only the image itself can tell.
        is_turned = size is image.size and details.outline.size == size[::-1]
        if details.outline.size != size and not is_turned:
            return "run lengths for {} x {} pixels, not {:g} x {:g}".format(
                *details.outline.size, *size
            )
    return None


def _unlisted(source: Path, number: int, field: str, key: int | str) -> InputError:
    return InputError(
        f"{source}: item {number:,} of 'annotations' has the {field} {key!r}, which the "
        "file does not list. Add that, or remove the annotation."
    )


def _add_objects(
    source: Path,
    objects: list[_Object],
    images: dict[int | str, Annotated],
    classes: dict[int | str, int],
    *,
    with_details: bool,
) -> None:
    """Give each image its objects. An image with a malformed one gets a problem."""
    for number, one in enumerate(objects, 1):
        if one.image not in images or one.category not in classes:
            is_category = one.image in images
            field, key = ("category_id", one.category) if is_category else ("image_id", one.image)
            raise _unlisted(source, number, field, key)
        image = images[one.image]
        fault = _fault(one.details, image) if with_details else None
        if fault and not image.problem:
            problem = f"has, in item {number:,} of 'annotations', {fault}: {WITHOUT_DETAILS}"
            images[one.image] = image._replace(problem=problem)
        details = one.details if isinstance(one.details, Details) else Details()
        if one.is_crowd:
            details = details._replace(is_crowd=True)
        image.add((classes[one.category], *one.box), details)


def _remark_on_ids(source: Path, objects: list[_Object], note: Note) -> None:
    details = (one.details for one in objects if one.has_id)
    if lost := sum(isinstance(one, Details) and one.id == NO_ID for one in details):
        annotations = counted(lost, "annotation")
        note(f"Only whole numbers are stored as ids, so {source} loses those of {annotations}.")


def _with_keys(source: Path, images: dict[int | str, Annotated], note: Note) -> list[Annotated]:
    found = list(images.values())
    if not all(isinstance(key, int) and 0 <= key < 2**63 for key in images):
        note(f"The image ids of {source} are not all whole numbers, so the keys count from 0.")
        found = [image._replace(key=key, image_id=image.key) for key, image in enumerate(found)]
    return found


def read_coco_captions(source: Path, reading: ReadOptions, note: Note) -> Listing:
    """Each image gets the list of its captions, in the file's order."""
    parts = _load(source, reading, note)
    if not any(isinstance(item, dict) and "caption" in item for item in parts["annotations"]):
        raise InputError(
            f"{source} is no source as it is, since it has no captions. If it holds COCO's boxes, "
            "add --boxes; if not, save the list as a CSV."
        )
    images = _by_id(source, parts, "images")
    texts: dict[int | str, list[str]] = {key: [] for key in images}
    for number, (key, text) in enumerate(_items(source, parts, "annotations", "captions"), 1):
        if key not in texts:
            raise _unlisted(source, number, "image_id", key)
        texts[key].append(text)
    entries = []
    for image, own_texts in zip(_with_keys(source, images, note), texts.values()):
        own_id = {} if image.image_id is None else {IMAGE_ID: image.image_id}
        fields = {captions.FIELD: own_texts, **own_id}
        entries.append(Entry(image.key, NO_LABEL, image.name, fields=fields))
    count = counted(sum(map(len, texts.values())), "caption")
    note(f"{source} has {count}. Each image's are a list in the stored field {captions.FIELD!r}.")
    remark_on_no_labels(source, note)
    finder = _finder(source, [image.name for image in images.values()], reading, note)
    return Listing(source, entries, finder, [])


def read_coco(source: Path, reading: ReadOptions, note: Note) -> Listing:
    parts = _load(source, reading, note)
    _require_boxes(source, parts)
    keypoints = None if reading.boxes_only else coco_details.keypoint_names(parts["categories"])
    categories, images = _by_id(source, parts, "categories"), _by_id(source, parts, "images")
    in_order = sorted(categories, key=lambda key: (isinstance(key, str), key))
    objects = _items(source, parts, "annotations")
    names = {key: categories[key] for key in in_order}
    used_ids = {one.category for one in objects}
    column, numbers = class_column(source, names, reading, note, used_ids)
    if keypoints:
        pairs = coco_details.mirrored_pairs(keypoints)
        column = column._replace(keypoints=keypoints, keypoint_pairs=pairs)
    _add_objects(source, objects, images, numbers, with_details=not reading.boxes_only)
    if not reading.boxes_only:
        _remark_on_ids(source, objects, note)
    objects.clear()
    found = _with_keys(source, images, note)
    finder = _finder(source, [image.name for image in found], reading, note)
    return boxes_listing(source, found, finder, column, reading, note)
