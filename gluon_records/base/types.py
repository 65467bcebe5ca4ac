"""Type aliases, and the checks of arguments that every layer makes."""

from __future__ import annotations

import numbers
import os
from collections.abc import Sequence
from typing import Any, Callable, Union, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FilePath = Union[str, "os.PathLike[str]"]

# Makes an uninitialised array of a shape and dtype.
Allocator = Callable[[tuple[int, ...], np.dtype[Any]], Array]


class Views(list[Any]):
    """Several images of one sample, which a batch keeps apart even if their shapes agree."""


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Real) or value != value // 1 or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(cast(float, value))


def one_of(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def ragged(values: Sequence[Any]) -> Array:
    """An array of objects, with one for each value, whatever their shapes are."""
    array = np.empty(len(values), object)
    for slot, value in enumerate(values):
        array[slot] = value
    return array
