"""The classes of several files: their names, and their numbers where each file has its own."""

from __future__ import annotations

import os
import warnings
from itertools import chain
from typing import Callable, NamedTuple

import numpy as np

from ...base.types import Array
from ...records.catalog import Catalog
from ...records.class_names import SHARD, class_names_beside


def shared_names(catalog: Catalog) -> list[str] | None:
    """Of files that number their classes alike. One may have more of them than another."""
    named = [(names, file.path) for file in catalog.files if (names := class_names_beside(file))]
    if not named:
        return None
    longest, its_path = max(named, key=lambda pair: len(pair[0]))
    for names, path in named:
        if names != longest[: len(names)]:
            warnings.warn(
                f"{path} and {its_path} give the same numbers to different classes, so the dataset "
                "has no class names. Open them as an ImageRecordDataset with classes=None, which "
                "merges them by name, or with classes='separate'.",
                stacklevel=5,
            )
            return None
    return longest


def shard_sets(paths: list[str]) -> list[int]:
    """For each file, the first file of its set. The shards of one `pack` are one set."""
    firsts: dict[object, int] = {}
    sets = []
    for number, path in enumerate(paths):
        stem = os.path.splitext(path)[0]
        shard = SHARD.search(stem)
        sets.append(firsts.setdefault(stem[: shard.start()] if shard else number, number))
    return sets


class SeparateClasses(NamedTuple):
    """For each file, the number of its class 0, and how many classes it may have."""

    firsts: Array
    counts: Array
    names: list[str] | None

    def numbers(self, classes: Array, files: Array) -> Array:
        return classes + self.firsts[files]


def separate(catalog: Catalog, largest_class: Callable[[Array], int]) -> SeparateClasses:
    """`largest_class` reads the labels of some rows, which the last file is spared."""
    sets = np.array(shard_sets([file.path for file in catalog.files]))
    firsts, counts = np.zeros(len(sets), np.int64), np.zeros(len(sets), np.int64)
    all_names, total = [], 0
    for first_file in np.unique(sets).tolist():
        members = np.flatnonzero(sets == first_file)
        all_names.append(names := class_names_beside(catalog.files[first_file], needed=True))
        if names:
            count = len(names)
        elif first_file == sets.max():
            count = np.iinfo(np.int32).max
        else:
            count = 1 + max(largest_class(catalog.rows_of(file)) for file in members.tolist())
        firsts[members], counts[members], total = total, count, total + count
    joined = list(chain.from_iterable(filter(None, all_names))) if all(all_names) else None
    return SeparateClasses(firsts, counts, joined)
