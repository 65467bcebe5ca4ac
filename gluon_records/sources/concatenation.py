"""Several datasets, each with steps of its own, as one source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from ..base.types import Array
from ..fields.field import Field
from ..fields.images import ImageField
from .source import Source


class Part(Protocol):
    """What it needs of the `Pipeline` of each dataset."""

    def __len__(self) -> int: ...

    @property
    def fields(self) -> tuple[Field, ...]: ...

    @property
    def reads_images(self) -> bool: ...

    def name(self, index: Any) -> str: ...

    def stored_rows(self, indices: Array) -> list[tuple[Any, Array]]: ...

    def stored_sources(self) -> list[Any]: ...


_Part = TypeVar("_Part", bound=Part)


class Concatenation(Source, Generic[_Part]):
    """It gives no columns itself: the engine takes each part's samples along the route.

    The records of several .rec files need none, since one `Catalog` holds them all.
    """

    def __init__(self, parts: Sequence[_Part]) -> None:
        self.parts = parts
        self._firsts = np.cumsum([0, *map(len, parts)])
        self.fields = common_fields(parts)
        self.gives_items = not any(part.reads_images for part in parts)

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def split(self, rows: Array) -> Iterator[tuple[_Part, Array, Array]]:
        """Yield each part that has some of `rows`, where they are in `rows`, and where in it."""
        numbers = self._firsts[1:].searchsorted(rows, "right")
        for number in np.unique(numbers).tolist():
            slots = np.flatnonzero(numbers == number)
            yield self.parts[number], slots, rows[slots] - self._firsts[number]

    def name(self, row: int) -> str:
        ((part, _, indices),) = self.split(np.array([row]))
        return part.name(indices[0])

    def stored_rows(self, rows: Array) -> list[tuple[Any, Array]]:
        return [
            stored for part, _, indices in self.split(rows) for stored in part.stored_rows(indices)
        ]

    def stored_sources(self) -> list[Any]:
        return [stored for part in self.parts for stored in part.stored_sources()]


def common_fields(parts: Sequence[Part]) -> tuple[Field, ...]:
    """Where the parts differ, a plain image or a plain label stands for their fields."""
    common: list[Field] = []
    for first, *others in zip(*(part.fields for part in parts)):
        plain = Field() if common else ImageField()
        common.append(first if all(map(first.collates_like, others)) else plain)
    return tuple(common)
