"""The ids that the classes had in the annotations that some files were packed from."""

from __future__ import annotations

from typing import Union

import numpy as np

from ...records.catalog import Catalog
from ...records.class_names import columns_beside
from .classes import SeparateClasses, shard_sets
from .renumbering import Numbering

CategoryId = Union[int, str, None]


def category_ids(
    catalog: Catalog, numbering: Numbering | None, names: list[str]
) -> list[CategoryId] | None:
    """Return the id of each of the dataset's classes, or None if no class has one.

    Raises `AttributeError` if an id would be right for one file and wrong for another.
    """
    ids: dict[int, tuple[CategoryId, str]] = {}  # by class: its id, and the file that says so
    owners: dict[CategoryId, tuple[int, str]] = {}  # by id: its class, and that file
    may_repeat = isinstance(numbering, SeparateClasses)  # each class is then one file's alone
    for file_number in sorted(set(shard_sets(catalog.storage.names))):
        path = catalog.storage.names[file_number]
        for number, its_id in _ids_by_class(catalog, file_number, numbering).items():
            known, earlier = ids.setdefault(number, (its_id, path))
            if known != its_id:
                what = f"the class {names[number]!r} has the id {known!r} in {earlier}"
                raise _conflict(f"{what} and {its_id!r} in {path}")
            owner, earlier = owners.setdefault(its_id, (number, path))
            if owner != number and earlier != path and not may_repeat:
                what = f"the id {its_id!r} is {names[owner]!r} in {earlier}"
                raise _conflict(f"{what} and {names[number]!r} in {path}")
    return [ids[n][0] if n in ids else None for n in range(len(names))] if ids else None


def _ids_by_class(
    catalog: Catalog, file_number: int, numbering: Numbering | None
) -> dict[int, CategoryId]:
    """One file's ids, by the numbers that their classes have in the dataset."""
    columns = columns_beside(catalog.files[file_number])
    ids = (columns[0].ids if columns else None) or []
    numbers = np.arange(len(ids))
    if numbering:
        numbers = numbering.numbers(numbers, np.full_like(numbers, file_number))
    return {number: one for number, one in zip(numbers.tolist(), ids) if one is not None}


def _conflict(reason: str) -> AttributeError:
    return AttributeError(
        f"this dataset has no .category_ids, because {reason}. Open each file by itself to "
        "evaluate on it, or keep their classes apart with classes='separate'."
    )
