"""Labels from a column whose values have types, as in Parquet and in JSON."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...base.messages import Note, counted, some
from ...errors import InputError
from ...records.header import EXACT_INTEGERS
from ..classes import Column, numbered, ordered
from .entries import NO_LABEL, Label, ReadOptions, label_of, remark_on_no_labels

_LABEL_TITLES = ("label", "labels", "cls")  # the last is WebDataset's
_LARGEST = float(np.finfo(np.float32).max)


def label_titles(titles: Sequence[str]) -> list[str]:
    """Return those that a column of labels usually has, with the likeliest first."""
    return [title for usual in _LABEL_TITLES for title in titles if title.lower() == usual]


def _with_gaps(values: Sequence[Any]) -> list[Any]:
    """Return the values with None for NaN, which is how NumPy and pandas mark a missing one."""
    return [None if isinstance(one, float) and math.isnan(one) else one for one in values]


def _fits_a_label(value: Any) -> bool:
    if isinstance(value, float):
        return abs(value) <= _LARGEST
    return isinstance(value, int) and abs(value) <= EXACT_INTEGERS


def holds_labels(values: Sequence[Any]) -> bool:
    """Whether they are all class names, or all numbers that a float32 holds."""
    known = [value for value in _with_gaps(values) if value is not None]
    return all(isinstance(value, str) for value in known) or all(map(_fits_a_label, known))


def _check_class_numbers(source: Path, title: str, values: Sequence[Any], count: int) -> None:
    valid = {None, NO_LABEL, *range(count)}
    if odd := [value for value in values if value not in valid]:
        raise InputError(
            f"{source}: column {title!r} has {odd[0]!r}, but --classes names only the numbers "
            f"from 0 to {count - 1:,}. Give a name for each number, or leave --classes out."
        )


def _labelled(
    source: Path, own: Column, values: Sequence[Any], given: Column | None
) -> tuple[Column, list[float]]:
    """Return a column's description, and its number for each row."""
    if not holds_labels(values):
        odd = next((one for one in values if one is not None and not _fits_a_label(one)), None)
        raise InputError(
            f"{source}: column {own.name!r} has {str(odd)[:60]!r}, but a label is either a class "
            f"name in every row, or a finite number, of at most {EXACT_INTEGERS:,} if it is "
            "whole. Choose another with --label-columns, or give that 0 for none."
        )
    words = dict.fromkeys(value for value in values if isinstance(value, str))
    classes = given.classes if given else own.classes or (ordered(words) if words else None)
    number_of: dict[Any, float] = {None: NO_LABEL}
    if words:
        number_of.update(numbered(words, classes or [], source))
    elif own.classes and given:
        used = {value: own.classes[value] for value in set(values) - {None, NO_LABEL}}
        by_name = numbered(used.values(), classes or [], source)
        number_of.update((value, by_name[name]) for value, name in used.items())
    elif given and classes:
        _check_class_numbers(source, own.name, values, len(classes))
    return Column(own.name, classes), [float(number_of.get(value, value)) for value in values]


def _given(source: Path, own: list[Column], given: list[Column]) -> list[Column | None]:
    """The column of the --classes file for each of `own`."""
    if not given or len(given) == len(own) == 1:
        return [given[0] if given else None] * len(own)
    by_name = {column.name: column for column in given}
    if list(by_name) != [column.name for column in own]:
        raise InputError(
            f"{source} has the labels {some(column.name for column in own)}, but --classes has "
            f"{some(by_name)}. Choose those with --label-columns."
        )
    return list(given)


def labels_of(
    source: Path,
    own: list[Column],
    values: list[list[Any]],
    count: int,
    reading: ReadOptions,
    note: Note,
) -> tuple[list[Column], list[Label]]:
    """Return the label's columns, and the label of each of `count` rows.

    `own` has the title of each list of `values`, and the class names of its numbers, if known.
    """
    given = reading.given_columns(note)
    if not own:
        remark_on_no_labels(source, note)
        return given, [NO_LABEL] * count
    values = list(map(_with_gaps, values))
    triples = zip(own, values, _given(source, own, given))
    columns, numbers = zip(*(_labelled(source, *triple) for triple in triples))
    note(f"{source}: the labels are in {some(column.name for column in own)}.")
    for column, own_values in zip(own, values):
        missing = own_values.count(None) + (own_values.count(NO_LABEL) if column.classes else 0)
        if missing:
            rows = counted(missing, "row has", "rows have")
            note(f"{rows} no {column.name!r}, and the label {NO_LABEL:g} says so.")
    return list(columns), [label_of(row) for row in zip(*numbers)]
