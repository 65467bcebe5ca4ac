"""The names of labels, kept in NAME.classes.json beside NAME.rec.

A list has a file of its own, such as NAME.lst.classes.json, so neither inherits the other's.
"""

from __future__ import annotations

import contextlib
import json
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..base.messages import Note, counted, some
from ..errors import InputError
from ..records.class_names import OPTIONAL_KEYS, SHARD, SUFFIX, VERSION, parse_columns
from ..records.class_names import Column as Column
from .lists.text import read_text


def names_beside(path: Path) -> Path:
    return path.with_name(
        (SHARD.sub("", path.stem) if path.suffix.lower() == ".rec" else path.name) + SUFFIX
    )


def _as_json(column: Column) -> dict[str, object]:
    items = column._asdict().items()
    return {key: value for key, value in items if value is not None or key not in OPTIONAL_KEYS}


def write_columns(path: Path, columns: list[Column]) -> None:
    content = {"version": VERSION, "columns": list(map(_as_json, columns))}
    text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
    path.write_bytes(text.encode(errors="backslashreplace"))


def read_columns(path: Path, note: Note, encoding: str | None = None) -> list[Column]:
    """Read a .classes.json, the one beside a .rec or .lst, or text with one name to a line."""
    path = names_beside(path) if path.suffix.lower() in (".rec", ".lst") else path
    is_json = path.suffix.lower() == ".json"
    # --text-encoding may be meant for the list, so a class file in UTF-8 is still read as that.
    text = read_text(path, None if is_json else encoding, note, weak=True).content
    if not is_json:
        columns = [Column("class", [line.strip() for line in text.split("\n") if line.strip()])]
    else:
        columns = parse_columns(text, path)
    for column in columns:
        counts = Counter(map(canonical, column.classes or []))
        if twice := [name for name, count in counts.items() if count > 1]:
            raise InputError(f"{path} names the class {twice[0]!r} twice. Make the names distinct.")
    return columns


def columns_of_list(path: Path) -> list[Column]:
    names = names_beside(path)
    try:
        return read_columns(names, warnings.warn) if names.exists() else []
    except InputError as error:
        warnings.warn(f"No class names are used: {error}", stacklevel=2)
        return []


def canonical(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS spells accents another way


def normalized(name: str) -> str:
    """What is left of a name without the differences that are usually slips."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".,;")


def ordered(names: Iterable[str]) -> list[str]:
    """Sorted, and as numbers if all are, so that the class "10" does not become number 2."""
    distinct = sorted(set(map(canonical, names)))
    return sorted(distinct, key=int) if all(name.isdecimal() for name in distinct) else distinct


class OrderUnclear(InputError):
    """The folders' names sort differently as numbers and as text. The command adds what to type."""


def ordered_folders(names: Iterable[str], order: str | None, source: Path) -> list[str]:
    """The classes, in the `order` that --class-order gives: "numeric", "text" or None."""
    as_numbers = ordered(names)
    as_text = sorted(as_numbers)
    if order == "numeric" and (words := [name for name in as_text if not name.isdecimal()]):
        raise InputError(
            f"--class-order numeric needs folders that are named by whole numbers, but {source} "
            f"has {some(words)}. Leave it out, or give the order with --classes."
        )
    if order is None and as_numbers != as_text:
        raise OrderUnclear(
            f"the folders of {source} are in the order {some(as_numbers)} as numbers, but "
            f"{some(as_text)} as text. A model that is trained with one numbering is scored "
            "wrongly with the other."
        )
    return as_text if order == "text" else as_numbers


def numbered(names: Iterable[str], classes: list[str], source: Path) -> dict[str, int]:
    known = {canonical(name): number for number, name in enumerate(classes)}
    numbers = {name: known.get(canonical(name), -1) for name in names}
    if unknown := [name for name, number in numbers.items() if number < 0]:
        raise InputError(
            f"{source} has classes that --classes does not name: {some(unknown)}. Correct their "
            "spelling, or add them at the end of that file's list."
        )
    return numbers


def class_names(columns: list[Column]) -> list[str]:
    """The class names of the label's first value."""
    return (columns[0].classes or []) if columns else []


def _disagreements(ours: list[Column], theirs: list[Column]) -> Iterator[str]:
    """The names of the classes and columns that both have, but number differently."""
    places = {column.name: place for place, column in enumerate(theirs)}
    for place, column in enumerate(ours):
        other_place = 0 if len(ours) == len(theirs) == 1 else places.get(column.name)
        if other_place is None:
            continue
        other = theirs[other_place]
        one_named = (column.classes is None) != (other.classes is None)
        if other_place != place or (one_named and column.name == other.name):
            yield column.name
        numbers = {name: number for number, name in enumerate(other.classes or [])}
        yield from (n for i, n in enumerate(column.classes or []) if numbers.get(n, i) != i)


def remark_on_names(own: list[Path], columns: list[Column], note: Note) -> None:
    """Say where the class names were written, and whether another file there disagrees.

    Training and validation sets that number their classes differently fail without a sign.
    """
    if known := class_names(columns):
        classes = counted(len(known), "class", "classes")
        note(f"The names of the {classes} ({some(known)}) are in {own[0]}.")
    for path in sorted(set(own[0].parent.glob(f"*{SUFFIX}")) - set(own)):
        with contextlib.suppress(InputError, OSError):
            if differing := list(_disagreements(columns, read_columns(path, note))):
                note(
                    f"{path} gives other numbers to {some(differing)}. If the two belong together, "
                    "run this again with --classes and that file."
                )
                return
