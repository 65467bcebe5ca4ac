"""Labels that are text or JSON, and the one type that all batches give them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Callable

import numpy as np

from ...base.types import Allocator, Array
from ...fields.field import Field
from ...fields.value_kinds import (
    FIRST_LOOK,
    REMOTE_LOOK,
    ValueKind,
    is_json,
    kind_of,
    kind_of_parts,
)
from ...records.checks import spread

_AT_ONCE = 1 << 12


def objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


class ValueLabel(Field):
    """A batch has a list of these labels, unless they are numbers. `kind` is that of the stored."""

    def __init__(self, kind: ValueKind) -> None:
        self.kind = kind

    def _kind_in_a_batch(self, values: Sequence[Any]) -> ValueKind:
        """Mixed labels are a list even in a batch that happens to hold only their numbers."""
        return self.kind if self.kind is ValueKind.MIXED else kind_of(values)

    def column_of(self, value: Any, size: Array) -> Array:
        return objects([value])

    def is_stackable(self, column: Array) -> bool:
        return True

    def stacked(self, column: Array, empty: Allocator) -> Any:
        values = column.tolist()
        return self._kind_in_a_batch(values).collated(values)

    def listed(self, values: Sequence[Any], empty: Allocator) -> list[Any] | None:
        if not all(map(is_json, values)):  # a transform has made arrays of them
            return None
        return None if self._kind_in_a_batch(values).is_numeric else list(values)


def in_chunks(count: int) -> Iterator[Array]:
    """Yield all the rows, as many at a time as are read together."""
    for start in range(0, count, _AT_ONCE):
        yield np.arange(start, min(start + _AT_ONCE, count))


def _looks(count: int, *, is_remote: bool) -> Iterator[Array]:
    yield spread(count, FIRST_LOOK)
    yield from [spread(count, REMOTE_LOOK)] if is_remote else in_chunks(count)


def kind_of_labels(
    good_labels: Callable[[Array], list[Any]], count: int, *, is_remote: bool
) -> ValueKind:
    """Return what `count` labels are. A few show that they are not all numbers.

    That they are takes a look at all, or at some more of those on a server.
    """
    looks = filter(len, _looks(count, is_remote=is_remote))
    return kind_of_parts(map(good_labels, looks)) or ValueKind.OTHER
