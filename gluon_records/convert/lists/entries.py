"""What every kind of source is turned into."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Union

from ...base.messages import Note
from ...errors import InputError, Key
from ..classes import Column, read_columns
from .finder import Finder
from .text import Text

Label = Union[float, tuple[float, ...]]


NO_LABEL = -1.0
TRAIN = "train"  # the split that goes to OUT.rec, as does all of a source without splits


class BoxScale(NamedTuple):
    """What a label's boxes are measured in, until the image has been read."""

    size: tuple[float, float] | None  # of the image, as the annotations state it
    fractions: bool


class Content(NamedTuple):
    """An image that its container has read already."""

    image: bytes
    file_name: str | None


class Entry(NamedTuple):
    key: Key
    label: Label
    name: str | None  # of the image, as the source spells it; None for a record without one
    line: int = 0
    ids: tuple[int, int] | None = None  # the header's, where they are not (key, 0)
    problem: str | None = None  # known before the image is read
    target: Path | None = None  # the file of its mask, or of its partner
    boxes: BoxScale | None = None
    # To store after the image. Beside `boxes`, the annotation among them is still a draft.
    fields: Mapping[str, Any] | None = None
    content: Content | None = None


def remark_on_no_labels(source: Path, note: Note, reason: str = "has no labels") -> None:
    note(f"{source} {reason}, so every record gets the label {NO_LABEL:g}.")


def label_of(values: Sequence[float]) -> Label:
    return values[0] if len(values) == 1 else tuple(values)


class Listing(NamedTuple):
    source: Path
    entries: list[Entry]
    finder: Finder
    columns: list[Column]
    target_root: Path = Path()
    is_shown_upright: bool = False  # whether the source's own reader applies an EXIF rotation


class ReadOptions(NamedTuple):
    """The user's answers, where a source can be read in several ways."""

    root: Path | None = None
    classes: Path | None = None
    exts: Sequence[str] | None = None
    text_encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    file_column: str | None = None
    label_columns: Sequence[str] | None = None
    names: Sequence[str] = ()
    empty_as: str | None = None
    boxes: bool = False
    class_order: str | None = None
    boxes_only: bool = False
    fields: Sequence[str] | None = None

    def finder(self, source: Path, text: Text | None = None) -> Finder:
        root = self.root or source.parent
        if not root.is_dir():
            raise InputError(f"{root} is not a folder. Name the one that holds the images.")
        return Finder(root, self.exts, text)

    def given_columns(self, note: Note) -> list[Column]:
        """The columns in the file that --classes names. Empty only without that flag."""
        return read_columns(self.classes, note, self.text_encoding) if self.classes else []


def check_keys(source: Path, entries: list[Entry]) -> None:
    lines: dict[str, int] = {}
    for entry in entries:
        first = lines.setdefault(str(entry.key), entry.line)
        if first != entry.line:
            raise InputError(
                f"{source} lines {first:,} and {entry.line:,} have the same id, {entry.key!r}. "
                "It becomes the record's key: give each line its own."
            )
