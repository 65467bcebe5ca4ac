"""What a stored field's values are, which decides whether a batch has them as an array."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum
from typing import Any

import numpy as np

FIRST_LOOK, REMOTE_LOOK = 16, 256  # samples whose kind is read at first, and from a server
_EXACT_IN_A_FLOAT = 2**53
_SCALARS = {str, bytes, int, float, bool, type(None)}


class ValueKind(Enum):
    """The first three become arrays, and the others stay lists."""

    BOOL = "bool"
    INT = "int64"
    FLOAT = "float64"
    MIXED = "mixed"  # numbers that share no type, or that stand beside None or other values
    OTHER = "other"  # text, bytes, lists and dicts, perhaps beside None

    @property
    def is_numeric(self) -> bool:
        return self not in (ValueKind.MIXED, ValueKind.OTHER)

    def joined(self, other: ValueKind) -> ValueKind:
        """Return the kind of a field that has values of both."""
        if self is other:
            return self
        are_numbers = {self, other} == {ValueKind.INT, ValueKind.FLOAT}
        return ValueKind.FLOAT if are_numbers else ValueKind.MIXED

    def collated(self, values: Sequence[Any]) -> Any:
        """Return values of this kind as a batch holds them."""
        return np.array(values, self.value) if self.is_numeric else list(values)


def kind_of(values: Sequence[Any]) -> ValueKind:
    """Return the narrowest kind that holds all those values exactly."""
    types = set(map(type, values))
    if types == {bool}:
        return ValueKind.BOOL
    if types == {int}:
        fit = min(values) >= -(2**63) and max(values) < 2**63
        return ValueKind.INT if fit else ValueKind.MIXED
    if float in types and types <= {int, float}:
        are_exact = all(abs(one) <= _EXACT_IN_A_FLOAT for one in values if type(one) is int)
        return ValueKind.FLOAT if are_exact else ValueKind.MIXED
    has_others = bool(types - {type(None)})
    return ValueKind.OTHER if has_others and not types & {int, float, bool} else ValueKind.MIXED


def kind_of_parts(parts: Iterable[Sequence[Any]]) -> ValueKind | None:
    """Return the kind of all their values, or None if there are none.

    It takes no further part once it knows that they are not all numbers.
    """
    kind = None
    for values in filter(None, parts):
        kind = kind.joined(kind_of(values)) if kind else kind_of(values)
        if not kind.is_numeric:
            break
    return kind


def is_json(value: Any) -> bool:
    """Whether it is made only of bytes and of what JSON holds, and so has no array in it."""
    kind = type(value)
    if kind is list:
        return all(map(is_json, value))
    if kind is dict:
        return all(map(is_json, value.values()))
    return kind in _SCALARS
