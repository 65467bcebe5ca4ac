"""From a label as the user gives it to numbers, and the class names that go with those."""

from __future__ import annotations

import math
import numbers
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...base.messages import counted, some
from ...errors import InputError
from ...records.class_names import Column
from ..classes import canonical
from ..lists.entries import NO_LABEL, Label

_LARGEST = float(np.finfo(np.float32).max)


class Numbered(NamedTuple):
    label: Label
    new_names: list[tuple[int, str]]  # the column and the name of each class that it would add


def _text(name: str) -> str:
    """Return a name as a plain str. Of an Enum's member, `str` would give "Animal.CAT"."""
    return str.__str__(name)


def checked_classes(classes: Iterable[str]) -> list[str]:
    """Return the argument `classes` as a list."""
    is_unordered = isinstance(classes, (set, frozenset, Mapping))
    if is_unordered or isinstance(classes, (str, bytes, os.PathLike)):
        raise TypeError(
            f"classes is a {type(classes).__name__}. Give a list of names, in the order of their "
            "numbers."
        )
    names = list(classes)
    if odd := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"classes has {odd[0]!r}, which is no name. Give each class as a str.")
    if not names:
        raise InputError("classes is empty. Name the classes, or leave it out.")
    if twice := [name for name, count in Counter(map(canonical, names)).items() if count > 1]:
        raise InputError(f"classes names {twice[0]!r} twice. Make the names distinct.")
    return list(map(_text, names))


def with_classes(columns: list[Column], classes: list[str]) -> list[Column]:
    """Return a file's columns with the given classes, which may add names but move none."""
    first = columns[0] if columns else Column("class")
    known = first.classes or []
    for number, (old, new) in enumerate(zip(known, classes)):
        if canonical(old) != canonical(new):
            raise InputError(
                f"class {number} is {old!r} in the file, but {new!r} in classes=. Give the file's "
                "classes first, in their order, or leave classes= out."
            )
    return [_extended(first, classes[len(known) :]), *columns[1:]]


def _extended(column: Column, names: list[str]) -> Column:
    ids = None if column.ids is None else column.ids + [None] * len(names)
    return column._replace(classes=[*(column.classes or []), *names], ids=ids)


def _plain(label: Any) -> Any:
    """Arrays, tensors and their scalars become Python's lists and numbers."""
    label = label.asnumpy() if hasattr(label, "asnumpy") else label
    return label.tolist() if hasattr(label, "tolist") else label


def _number(value: object) -> float:
    if isinstance(value, (list, tuple)):
        raise InputError("the label has several dimensions. Flatten it, or store it as a field.")
    if not isinstance(value, numbers.Real):
        raise TypeError(
            f"the label has the type {type(value).__name__}. Give a number, a class name, or a "
            "list of numbers."
        )
    number = int(value) if isinstance(value, numbers.Integral) else float(value)
    if abs(number) > _LARGEST or math.isnan(number):
        raise InputError(
            f"the label {number} is no finite float32. Give another number, or store it as a field."
        )
    if isinstance(number, int) and int(np.float32(number)) != number:
        raise InputError(
            f"the label {number:,} would be stored as {int(np.float32(number)):,}, since labels "
            "are float32. Store it as a field, or give a float to accept the rounding."
        )
    return number


class Labels:
    """Numbers the labels of one file.

    Args:
        columns: The names that the file has so far.
        closed_because: If no class may be added, the reason and the remedy.
        has_numbers: Whether records have been given labels without any class names.
    """

    def __init__(
        self, columns: list[Column], closed_because: str | None, *, has_numbers: bool
    ) -> None:
        self._columns = columns
        self._closed_because = closed_because
        self._has_numbers = has_numbers
        self._numbers = [
            {canonical(name): number for number, name in enumerate(column.classes or [])}
            for column in columns or [Column("class")]
        ]
        self._added: list[list[str]] = [[] for _ in self._numbers]

    @property
    def columns(self) -> list[Column]:
        """The columns with all the names so far. Empty if the file needs no class file."""
        if not any(self._added):
            return self._columns
        pairs = zip(self._columns or [Column("class")], self._added)
        return [_extended(column, names) if names else column for column, names in pairs]

    def _class_count(self, place: int) -> int:
        known = self._columns[place].classes if self._columns else None
        return len(known or []) + len(self._added[place])

    def _of_name(self, place: int, name: str, new_names: list[tuple[int, str]]) -> int:
        known = self._numbers[place]
        if (number := known.get(canonical(name))) is not None:
            return number
        if self._closed_because:
            among = f" ({some(known)})" if known else ""
            raise InputError(f"{name!r} is none of the classes{among}. {self._closed_because}")
        if not known and (self._has_numbers or self._columns):
            raise InputError(
                f"the label {name!r} is a name, but the earlier labels are numbers without names. "
                "Give a number, or name all the classes with classes=."
            )
        new_names.append((place, name))
        return self._class_count(place)

    def _of_value(self, place: int, value: Any, new_names: list[tuple[int, str]]) -> float:
        if isinstance(value, str):
            return self._of_name(place, _text(value), new_names)
        number, count = _number(value), self._class_count(place)
        if count and number != NO_LABEL and not (0 <= number < count and number == int(number)):
            raise InputError(
                f"the label {number} is not the number of a class: the file has "
                f"{counted(count, 'class', 'classes')}. Give a number from 0 to {count - 1}, or a "
                "name."
            )
        return number

    def _of_vector(self, values: Sequence[Any], new_names: list[tuple[int, str]]) -> Label:
        if not values:
            raise InputError("the label is empty. Give None for a record without one.")
        if len(self._columns) > 1:
            if len(values) != len(self._columns):
                titles = some(column.name for column in self._columns)
                raise InputError(f"the label needs a value for each of the file's {titles}.")
            return tuple(self._of_value(*one, new_names) for one in enumerate(values))
        if any(isinstance(value, str) for value in values):
            raise InputError(
                "the label is a list with names in it. Give one name or a vector of numbers, or "
                "store the list as a field."
            )
        return tuple(map(_number, values))

    def numbered(self, label: Any) -> Numbered:
        """Return the label as numbers. Nothing changes until it is given to `accept`."""
        label = _plain(label)
        new_names: list[tuple[int, str]] = []
        if len(self._columns) > 1 and not isinstance(label, (list, tuple)):
            label = [NO_LABEL] * len(self._columns) if label is None else [label]
        if isinstance(label, (list, tuple)):
            return Numbered(self._of_vector(list(map(_plain, label)), new_names), new_names)
        number = NO_LABEL if label is None else self._of_value(0, label, new_names)
        return Numbered(number, new_names)

    def accept(self, numbered: Numbered) -> None:
        for place, name in numbered.new_names:
            self._numbers[place][canonical(name)] = self._class_count(place)
            self._added[place].append(name)
        self._has_numbers |= numbered.label != NO_LABEL
