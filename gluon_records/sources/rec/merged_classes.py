"""One numbering for the classes of several files, in which equal names have equal numbers."""

from __future__ import annotations

import unicodedata
from functools import partial
from typing import NamedTuple

import numpy as np

from ...base.types import Array
from ...errors import RecordError
from ...records.catalog import Catalog
from ...records.class_names import Column, columns_beside
from ...storage.daemons import several_at_once
from .classes import shard_sets

_READ_AT_ONCE = 16
_SETTLE = (
    "Pack them with the same --classes. Or open them with classes='shared' to keep the stored "
    "numbers, or with classes='separate' to keep each file's classes apart."
)


class MergedClasses(NamedTuple):
    """Class c of file f, which has `counts[f]` of them, gets the number `table[starts[f] + c]`."""

    starts: Array
    counts: Array
    table: Array
    names: list[str]

    def numbers(self, classes: Array, files: Array) -> Array:
        return self.table[self.starts[files] + classes]


def _spelled_alike(names: list[str] | None) -> list[str]:
    return [unicodedata.normalize("NFC", name) for name in names or ()]  # macOS has its own way


def _agree(lists: list[list[str]]) -> bool:
    """Whether each list of names is the start of the longest."""
    longest = max(lists, key=len)
    return all(names == longest[: len(names)] for names in lists)


def _check_other_columns(described: list[tuple[str, list[Column]]]) -> None:
    """Only the first value of a label is renumbered, so the others have to mean the same."""
    tables = [(path, columns) for path, columns in described if len(columns) > 1]
    for (path, columns), (other_path, others) in zip(tables, tables[1:]):
        titles = [[column.name for column in side] for side in (columns, others)]
        classes = (
            [_spelled_alike(this.classes), _spelled_alike(that.classes)]
            for this, that in zip(columns[1:], others[1:])
        )
        if not _agree(titles) or not all(map(_agree, classes)):
            raise RecordError(
                f"The values of a label mean different things in {path} and in {other_path}, as "
                f"their classes.json files show.\n{_SETTLE}",
                other_path,
            )


def _read_columns(catalog: Catalog, numbers: list[int]) -> list[list[Column]]:
    readers = [partial(columns_beside, catalog.files[number], needed=True) for number in numbers]
    if catalog.storage.is_remote:
        return list(several_at_once(iter(readers), _READ_AT_ONCE))
    return [read() for read in readers]


def merged(catalog: Catalog) -> MergedClasses | None:
    """The first file's numbers, and then each new name. None if the stored numbers are those."""
    if len(catalog.files) == 1:
        return None
    firsts, sets = np.unique(shard_sets(catalog.storage.names), return_inverse=True)
    if len(firsts) == 1:
        return None
    paths = [catalog.storage.names[number] for number in firsts.tolist()]
    columns = _read_columns(catalog, firsts.tolist())
    _check_other_columns(list(zip(paths, columns)))
    written = [(one[0].classes or []) if one else [] for one in columns]
    lists = list(map(_spelled_alike, written))
    if _agree(lists):
        return None
    if not all(lists):
        unnamed = paths[lists.index([])]
        raise RecordError(
            f"{unnamed} has no class names, and the other files give the same numbers to "
            f"different classes, so its labels could mean either.\n{_SETTLE}",
            unnamed,
        )
    names, table = list(written[0]), list(range(len(written[0])))
    numbers = {name: number for number, name in reversed(list(enumerate(lists[0])))}
    for its_names, its_written in zip(lists[1:], written[1:]):
        for name, as_written in zip(its_names, its_written):
            if name not in numbers:
                numbers[name] = len(names)
                names.append(as_written)
            table.append(numbers[name])
    counts = np.array(list(map(len, lists)), np.int64)
    starts = counts.cumsum() - counts
    return MergedClasses(starts[sets], counts[sets], np.array(table, np.int64), names)
