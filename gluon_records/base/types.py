"""Type aliases, and the checks of arguments that every layer makes."""

from __future__ import annotations

import numbers
import os
from typing import Any, Callable, Protocol, Union, cast

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FilePath = Union[str, "os.PathLike[str]"]

# Makes an uninitialised array of a shape and dtype.
Allocator = Callable[[tuple[int, ...], np.dtype[Any]], Array]


class Together(Protocol):
    def __call__(self, work: Callable[[], None], most: int, cancel: Callable[[], None]) -> None:
        """Run `work` here and on idle threads, at most `most` in all, and wait for them.

        Its runs take their items from one source, which `cancel` empties from any thread.
        """


def alone(work: Callable[[], None], most: int, cancel: Callable[[], None]) -> None:
    work()


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Real) or value != value // 1 or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(cast(float, value))


def one_of(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
