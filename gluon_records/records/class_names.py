"""NAME.classes.json, which names the labels of NAME.rec and of its shards."""

from __future__ import annotations

import json
import os
import re
import warnings
from typing import NamedTuple

from ..base.text import decode
from ..errors import InputError, RecordError
from ..storage.interface import StoredFile

SUFFIX = ".classes.json"
SHARD = re.compile(r"-\d{5,}-of-\d{5,}$")
VERSION = 1


class Column(NamedTuple):
    """One value of the label.

    Attributes:
        name: Its title.
        classes: The name of each of its numbers, from 0, unless it is a plain number.
        ids: The annotation's own id of each class, if it had ids. A class without one has None.
        keypoints: The name of each keypoint, if the annotation named them.
        keypoint_pairs: The keypoints that a flip from left to right swaps, if they are known.
    """

    name: str
    classes: list[str] | None = None
    ids: list[int | str | None] | None = None
    keypoints: list[str] | None = None
    keypoint_pairs: list[list[int]] | None = None


OPTIONAL_KEYS = Column._fields[2:]  # which a file has only where they are known


def _is_list_of(values: object, *kinds: type) -> bool:
    return isinstance(values, list) and all(type(value) in kinds for value in values)


def _is_valid(column: Column) -> bool:
    classes, ids = column.classes or [], column.ids
    has_valid_ids = ids is None or (
        _is_list_of(ids, int, str, type(None)) and len(ids) == len(classes)
    )
    return (
        all(isinstance(name, str) for name in [column.name, *classes])
        and has_valid_ids
        and _is_list_of(column.keypoints or [], str)
        and all(_is_list_of(pair, int) and len(pair) == 2 for pair in column.keypoint_pairs or [])
    )


def parse_columns(text: str, path: object) -> list[Column]:
    try:
        content = json.loads(text)
        columns = [
            Column(one["name"], one["classes"], *map(one.get, OPTIONAL_KEYS))
            for one in content["columns"]
        ]
        valid = content["version"] == VERSION and all(map(_is_valid, columns))
    except (ValueError, LookupError, TypeError):
        valid = False
    if not valid or not columns:
        raise InputError(
            f"{path} is not a class file of version {VERSION}. Use one that pack wrote, a "
            "text file with one name to a line, or a newer gluon_records."
        )
    return columns


def columns_beside(file: StoredFile, *, needed: bool = False) -> list[Column]:
    """A damaged file gives none and a warning, or an error if labels depend on it (`needed`)."""
    shard = SHARD.search(os.path.splitext(file.path)[0])
    cut = len(shard[0]) if shard else 0
    if not (stored := file.beside(SUFFIX, cut, loss="no class names are used")):
        return []
    try:
        return parse_columns(decode(stored.read(0, stored.size)).text, stored.path)
    except (InputError, UnicodeError) as error:
        if needed:
            raise RecordError(
                f"The classes of {file.path} cannot be numbered beside those of the other files: "
                f"{error}\nCopy that file again or, if all the files number their classes alike, "
                "open them with classes='shared'.",
                stored.path,
            ) from None
        warnings.warn(f"No class names are used for {file.path}: {error}", stacklevel=2)
        return []


def class_names_beside(file: StoredFile, *, needed: bool = False) -> list[str] | None:
    """The class names of the label's first value."""
    columns = columns_beside(file, needed=needed)
    return columns[0].classes if columns else None
