"""Listing a folder that has one subfolder for each class."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ...base.image_folders import is_hidden_or_system, walk
from ...base.messages import Note, counted, some
from ...errors import InputError
from ..classes import Column, class_names, numbered, ordered_folders
from .entries import NO_LABEL, Entry, Listing, ReadOptions, remark_on_no_labels
from .finder import Finder
from .folder_fields import check_text_options, files_with_fields, with_fields
from .parts import PARQUET, TARS, has_suffix
from .shards.layout import refuse_class_files
from .splits import check_for_splits, is_split


def read_folders(source: Path, reading: ReadOptions, note: Note) -> Listing:
    tree = walk(source, note, is_hidden_or_system)
    folders = ((folder.replace(os.sep, "/"), files) for folder, files in tree)
    finder = Finder(source, reading.exts)
    return list_classes(source, source.resolve().name, folders, finder, reading, note)


def list_classes(
    source: Path,
    own_name: str,
    tree: Iterable[tuple[str, list[str]]],
    finder: Finder,
    reading: ReadOptions,
    note: Note,
) -> Listing:
    """Each folder at the top of `tree` is a class, with all that lies below it."""
    tree = list(tree)
    paths = [posixpath.join(folder, name) for folder, files in tree for name in files]
    refuse_class_files(source, paths, finder)
    images: dict[str, list[str]] = {}
    for folder, files in tree:
        members = images.setdefault(folder.partition("/")[0], [])
        members += [posixpath.join(folder, name) for name in filter(finder.is_wanted, files)]
    _remark_on_others(source, paths, finder, note)
    check_text_options(source, paths, reading)
    listing = _labelled(source, own_name, images, finder, reading, note)
    return with_fields(listing, paths, reading, note)


def _remark_on_others(source: Path, paths: list[str], finder: Finder, note: Note) -> None:
    images = list(filter(finder.is_wanted, paths))
    used = files_with_fields(images, paths).union(images)
    others = Counter(os.path.splitext(path)[1].lower() for path in paths if path not in used)
    if others:
        left_out = counted(sum(others.values()), "file that ends", "files that end")
        note(f"Left out {left_out} in {some(others)}; see --exts.")
    if source.is_dir() and any(has_suffix(path, PARQUET + TARS) for path in paths):
        note("If those are shards or Parquet files with images, pack them by naming them.")
    if others[".xml"] and source.is_dir():
        note("If the .xml files hold Pascal VOC's boxes, pack those by adding --boxes.")
    elif others[".txt"] and source.is_dir() and any("labels" in path.split("/") for path in paths):
        note("If the .txt files hold YOLO's labels, pack those by adding --boxes.")


def one_class(
    source: Path, own_name: str, reading: ReadOptions, note: Note
) -> tuple[list[Column], float]:
    """Return the label's columns, and the one label, of images that lie in no class folders."""
    given = class_names(reading.given_columns(note)) if reading.classes else None
    if given is not None and own_name not in given and is_split(own_name):
        remark_on_no_labels(source, note, "has no class folders")
        return [Column("class", given)], NO_LABEL
    note(f"{source} has no class folders, so all its images are of one class.")
    classes = ordered_folders([own_name], reading.class_order, source) if given is None else given
    return [Column("class", classes)], numbered([own_name], classes, source)[own_name]


def _labelled(
    source: Path,
    own_name: str,
    images: dict[str, list[str]],
    finder: Finder,
    reading: ReadOptions,
    note: Note,
) -> Listing:
    """`images` has the paths below each folder at the top, and under "" those that are in none."""
    loose = images.pop("")
    if empty := [name for name, members in images.items() if not members]:
        note(f"These folders hold no image, and are no class: {some(empty)}.")
    images = {name: members for name, members in images.items() if members}
    if not images and not loose:
        raise InputError(
            f"{source} holds no images. Check the path, or name their kind with --exts."
        )
    if not images:
        columns, label = one_class(source, own_name, reading, note)
        entries = [Entry(key, label, name) for key, name in enumerate(loose)]
        return Listing(source, entries, finder, columns)
    given = class_names(reading.given_columns(note)) if reading.classes else None
    if given is None or not images.keys() <= set(given):
        check_for_splits(source, images, finder.inside, note)
        (name, paths), *rest = images.items()
        if not rest and all(path.count("/") > 1 for path in paths):
            note(f"All is of one class, {name!r}. If the classes are inside it, pack that folder.")

    classes = ordered_folders(images, reading.class_order, source) if given is None else given
    numbers = numbered(images, classes, source)
    labelled = [
        (numbers[n], path) for n in sorted(images, key=numbers.__getitem__) for path in images[n]
    ]
    entries = [Entry(key, label, path) for key, (label, path) in enumerate(labelled)]
    problem = "lies in no class folder: move it into one"
    entries += [Entry(-1, 0, name, problem=problem) for name in loose]
    return Listing(source, entries, finder, [Column("class", classes)])
