"""Folders such as train/ and val/, which must not be taken for classes."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ...base.messages import Note, counted, some
from ...errors import InputError

_SPLIT = re.compile(
    r"([a-z]+[_ -])?(train(ing|val)?|val(id(ation)?)?|test(ing)?|dev|eval(uation)?|hold_?out"
    r"|pred(ict(ion)?)?)[_ -]?(set|data|images|extra|[0-9]+)?",
    re.IGNORECASE,
)


class Split(NamedTuple):
    folder: str  # train, or train/train
    classes: set[str]


class SplitsFound(InputError):
    """`inside` is the archive's folder that holds them. The command adds what to type."""

    def __init__(self, message: str, splits: dict[str, Split], inside: str) -> None:
        super().__init__(message)
        self.splits, self.inside = splits, inside


def is_split(name: str) -> bool:
    return _SPLIT.fullmatch(name) is not None


def are_splits(names: Collection[str]) -> bool:
    """seg_train and seg_test are splits, but goods_train and steam_train are not."""
    prefixes = {match and (match[1] or "") for match in map(_SPLIT.fullmatch, names)}
    return len(prefixes) == 1 and None not in prefixes


def _subfolders(folder: str, paths: list[str]) -> set[str]:
    below = (path[len(folder) + 1 :].partition("/") for path in paths)
    return {name for name, slash, _ in below if slash}


def _split(name: str, paths: list[str]) -> Split:
    """Unpacking train.zip into a folder of its name gives train/train/."""
    twice = f"{name}/{name}"
    folder = twice if all(path.startswith(f"{twice}/") for path in paths) else name
    return Split(folder, _subfolders(folder, paths))


def check_for_splits(source: Path, images: dict[str, list[str]], inside: str, note: Note) -> None:
    """`images` has the paths below each folder that is about to become a class."""
    splits = {name: _split(name, paths) for name, paths in images.items() if is_split(name)}
    if are_splits(images) and any(split.classes for split in splits.values()):
        found = ", ".join(
            f"{name!r} ({counted(len(split.classes), 'folder')}, "
            f"{counted(len(images[name]), 'image')})"
            for name, split in splits.items()
        )
        raise SplitsFound(
            f"the folders of {source} are splits, not classes: {found}.", splits, inside
        )
    below = {folder for name, paths in images.items() for folder in _subfolders(name, paths)}
    if len(splits) > 1 and are_splits(splits):
        note(f"{some(splits)} become classes. If they are splits, pack each of them by itself.")
    elif len(below) > 1 and are_splits(below):
        note(
            f"The folders {some(images)} become classes, and the splits in them, "
            f"{some(sorted(below))}, are mixed. To keep those apart, pack a list of each. If the "
            "folders hold images and masks, pack the one with the other as --targets."
        )
