"""Pascal VOC: an XML file for each image."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from ...base.image_folders import is_hidden_or_system, walk
from ...base.messages import Note, counted, some
from ...base.text import read_bytes
from ...errors import InputError
from ..classes import Column, numbered, ordered
from ..work import progress
from .annotations import (
    Annotated,
    around_turned,
    boxes_listing,
    images_folder,
    number_classes,
    stated_size,
)
from .entries import Listing, ReadOptions
from .finder import Finder
from .numbers import NumberError, Numbers, is_number
from .splits import are_splits
from .text import read_text

_CORNERS = "xmin", "ymin", "xmax", "ymax"
_DIFFICULT = {"": "0", "unspecified": "0"}


class _File(NamedTuple):
    """The fields of an XML file. An object is its name, corners, `difficult` and angle."""

    name: str
    image: str = ""
    size: tuple[str, ...] = ()
    objects: tuple[tuple[str, ...], ...] = ()
    problem: str | None = None


def is_image_set(path: Path) -> bool:
    """Whether it is the list of a split, such as VOC2007/ImageSets/Main/train.txt."""
    return path.suffix.lower() == ".txt" and path.resolve().parent.parent.name == "ImageSets"


def _text(element: ElementTree.Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _degrees(element: ElementTree.Element) -> str:
    """CVAT's rotation of an object. A word there is an attribute of the user's own."""
    for attribute in element.iterfind("attributes/attribute"):
        if _text(attribute, "name") == "rotation" and is_number(_text(attribute, "value")):
            return _text(attribute, "value")
    return "0"


def _read(folder: Path, name: str, encoding: str | None, note: Note) -> _File:
    path = folder / name
    try:
        content = read_text(path, encoding, note, weak=True).content if encoding else None
        root = ElementTree.fromstring((content or read_bytes(path)).lstrip())
    except OSError as error:
        return _File(name, problem=f"cannot be read: {error.strerror}")
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        problem = f"is not valid XML ({error}); if it is not UTF-8, give --text-encoding"
        return _File(name, problem=problem)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        return _File(name, problem=f"starts with <{root.tag}>, not Pascal VOC's <annotation>")
    objects = []
    # Only an object's own box counts, not those of its parts.
    for number, one in enumerate(root.iter("object"), 1):
        fields = {"name": _text(one, "name")} | {c: _text(one, f"bndbox/{c}") for c in _CORNERS}
        if missing := [field for field, text in fields.items() if not text]:
            return _File(name, problem=f"has no <{missing[0]}> in its object {number}")
        difficult = _text(one, "difficult")
        difficult = _DIFFICULT.get(difficult.lower(), difficult)
        objects.append((*fields.values(), difficult, _degrees(one)))
    size = _text(root, "size/width") or "0", _text(root, "size/height") or "0"
    return _File(name, _text(root, "filename"), size, tuple(objects))


def _image_names(file: _File) -> list[str]:
    """Names to try for its image. The XML file's comes first, as renaming keeps <filename>."""
    stem = os.path.splitext(file.name)[0]
    stated = os.path.join(os.path.dirname(stem), file.image)
    agrees = os.path.splitext(stated)[0] == stem
    return [stated] * agrees + [stem] + [stated, file.image] * bool(file.image)


def _annotated(
    key: int, file: _File, finder: Finder, classes: dict[str, int], numbers: Numbers
) -> Annotated:
    def value(cell: str) -> float:
        try:
            return numbers.value(cell)
        except NumberError as error:
            raise NumberError(f"has {cell!r}, which {error}") from None

    name = next(filter(finder.exists, _image_names(file)), None)
    problem = file.problem or (None if name else f"has no image of its name in {finder.root}")
    if name and not problem:
        try:
            objects = []
            for kind, *corners, difficult, degrees in file.objects:
                box = around_turned(tuple(map(value, corners)), value(degrees))
                objects.append((classes[kind], *box, value(difficult)))
            return Annotated(key, name, objects, stated_size(*map(value, file.size)))
        except NumberError as error:
            problem = str(error)
    return Annotated(key, file.name, [], problem=problem)


def _xml_below(source: Path, note: Note) -> tuple[Path, Iterator[str]]:
    """The folder of annotations, and the names of the XML files in it."""
    inner = [name for name in os.listdir(source) if name.lower() == "annotations"]
    folder = source / inner[0] if inner else source
    names = (
        os.path.join(place, name)
        for place, names in walk(folder, note, is_hidden_or_system)
        for name in names
        if name.lower().endswith(".xml")
    )
    return folder, names


def has_xml(source: Path) -> bool:
    """Whether this folder is one for `read_voc`."""
    _, names = _xml_below(source, lambda remark: None)
    return any(names)


def _xml_files(source: Path, reading: ReadOptions, note: Note) -> tuple[Path, list[str]]:
    """The folder of annotations, and the names in it."""
    if not source.is_dir():
        lines = read_text(source, reading.text_encoding, note).content.split("\n")
        folder = Path(os.path.normpath(source / "../../../Annotations"))
        stems = [line.strip() for line in lines if line.strip()]
        if (
            stems
            and all(re.search(r"\s(-1|0|1)$", stem) for stem in stems[:20])
            and not (folder / f"{stems[0]}.xml").exists()
        ):
            raise InputError(
                f"{source} has a number after each name, as the list for one class has. Give the "
                "list of a split, such as train.txt."
            )
        return folder, [f"{stem}.xml" for stem in stems]
    folder, found = _xml_below(source, note)
    names = list(found)
    if len(tops := {Path(name).parts[0] for name in names}) > 1 and are_splits(tops):
        note(f"The splits {some(sorted(tops))} are mixed. To keep them apart, pack each by itself.")
    if (sets := folder.parent / "ImageSets" / "Main").is_dir():
        note(f"All of {folder} is packed. For one split, give its list in {sets} as the source.")
    if (config := source / "data.yaml").is_file():
        note(f"The XML files are packed. For YOLO's labels, give {config} as the source.")
    return folder, names


def _refuse_borrowed(files: list[_File], images: list[Annotated], finder: Finder) -> None:
    """A copied XML file, whose own image is gone, still has the <filename> of another."""
    paths = [None if image.problem else finder.identity(image.name) for image in images]
    claims = Counter(paths)
    for row, (file, image, path) in enumerate(zip(files, images, paths)):
        if path and claims[path] > 1 and Path(path).stem != Path(file.name).stem:
            problem = (
                f"has no image of its name, and its <filename>, {path!r}, has another XML file"
            )
            images[row] = Annotated(image.key, file.name, [], problem=problem)


def _remark_on_others(images: list[Annotated], finder: Finder, note: Note) -> None:
    others = {
        Path(place, name).as_posix()
        for place, names in walk(finder.root, note, is_hidden_or_system)
        for name in filter(finder.is_wanted, names)
    }
    others -= {finder.identity(image.name) for image in images}
    if others:
        left_out = counted(len(others), "image that has", "images that have")
        note(f"Left out {left_out} no XML file: {some(sorted(others))}.")


def read_voc(source: Path, reading: ReadOptions, note: Note) -> Listing:
    folder, names = _xml_files(source, reading, note)
    files = []
    with progress("reading", len(names), " files") as bar:
        for name in names:
            files.append(_read(folder, name, reading.text_encoding, note))
            bar.update()
    above = Path(os.path.normpath(folder / os.pardir))
    likely = [folder, above / "JPEGImages", above / "images", above / "Images"]
    first = [name for file in files[:5] for name in _image_names(file)]
    finder = images_folder(source, likely, first, reading, note)
    readable = [file for file in files if not file.problem]
    if readable and not any(finder.exists(n) for file in readable for n in _image_names(file)):
        raise InputError(
            f"none of the XML files has its image in {finder.root}; the first is "
            f"{str(folder / readable[0].name)!r}. Name the folder of the images with --root. Of a "
            "VOCdevkit, give one year's folder as the source."
        )
    kinds = {one[0] for file in files for one in file.objects}
    classes, _ = number_classes(source, ordered(kinds), reading, note)
    cells = (c for file in files for one in (("", *file.size), *file.objects) for c in one[1:])
    numbers, class_of = Numbers(cells, ",", reading.decimal), numbered(kinds, classes, source)
    images = [_annotated(key, file, finder, class_of, numbers) for key, file in enumerate(files)]
    _refuse_borrowed(files, images, finder)
    if source.is_dir():
        _remark_on_others(images, finder, note)
    column = Column("class", classes or None)
    return boxes_listing(folder, images, finder, column, reading, note, width=6)
