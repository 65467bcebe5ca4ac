"""The kinds of step, and how steps are joined."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable, TypeVar

import numpy as np

from ..base.draws import Draws, hashed
from ..base.types import Array
from ..images.plan import Plan

_Step = TypeVar("_Step", bound="Step")


class Step:
    """A built-in transform. It never changes, so threads may share it."""

    _is_random = False

    def __call__(self, image: Any, *labels: Any) -> Any:
        """Transform one image, or each of a batch. Labels, if any, are passed through."""
        from .chain import call  # which needs the classes here

        result = call(self, image, labels)
        return (result, *labels) if labels else result

    def hybridize(self, *args: Any, **kwargs: Any) -> None:
        """Accepted, so that code written for Gluon's transforms runs. There is nothing to do."""

    def _with(self: _Step, **changes: Any) -> _Step:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def __repr__(self) -> str:
        settings = (f"{name[1:]}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(settings)})"


class Planned(Step):
    """Says what is to be done to the pixels, without looking at them."""

    def _edit(self, plan: Plan, draws: Draws) -> Plan:
        raise NotImplementedError


class Unfused(Step):
    """Built in, and so safe in threads, but it needs an image to work on."""

    def _apply(self, image: Array, draws: Draws) -> Array:
        """`image` is HWC, and so is the result."""
        raise NotImplementedError


class Pointwise(Step):
    """Maps each value by itself, so that on 8-bit images it is a table."""

    def _convert(self, image: Array) -> Array:
        """`image` has its channels last, whatever its layout in memory."""
        raise NotImplementedError

    def _guess_formulas(self, formulas: Array) -> None:
        """Set this step's part of (divisor, mean, deviation). A wrong guess only costs speed."""


class Compose(Step):
    """Applies `transforms` in order. Any callable of one image may be among them."""

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        self._transforms = tuple(transforms)
        for step in self._transforms:
            if not callable(step) or (isinstance(step, type) and issubclass(step, Step)):
                raise TypeError(f"{step!r} is not a transform; Compose takes steps like ToTensor()")

    def __len__(self) -> int:
        return len(self._transforms)

    def __iter__(self) -> Iterator[Callable[[Any], Any]]:
        return iter(self._transforms)

    def __getitem__(self, index: int | slice) -> Callable[[Any], Any]:
        if isinstance(index, slice):
            return Compose(self._transforms[index])
        return self._transforms[index]


def probability(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value!r}")
    return value


class RandomApply(Step):
    """Applies `transforms`, one step or a list of them, with the probability `p`."""

    _is_random = True

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        self._steps = flatten(Compose([transforms] if callable(transforms) else transforms))
        self._p = probability("p", p)

    def _choose(self, streams: Array, number: int) -> tuple[Array, Array]:
        """Which samples get the steps, and the streams that those draw from."""
        return Draws(streams, number).uniform(1)[:, 0] < self._p, hashed(
            streams, np.array([number])
        )


def is_builtin(step: Any) -> bool:
    """A subclass with a `__call__` of its own is the user's code, and must really be called."""
    if isinstance(step, RandomApply) and not all(map(is_builtin, step._steps)):
        return False
    return isinstance(step, Step) and type(step).__call__ is Step.__call__


def flatten(step: Callable[..., Any]) -> tuple[Any, ...]:
    """What the inherited `__call__` of a step runs."""
    if not isinstance(step, Compose):
        return (step,)
    return tuple(leaf for part in step for leaf in (flatten(part) if is_builtin(part) else (part,)))


def leaves(steps: Iterable[Any]) -> Iterator[Any]:
    """The steps, with what lies inside those that hold others."""
    for step in steps:
        if isinstance(step, (Compose, RandomApply)):
            yield from leaves(step if isinstance(step, Compose) else step._steps)
        else:
            yield step


def rewritten(steps: Sequence[Any], change: Callable[[Any], Any]) -> tuple[Any, ...]:
    """One for one, so that every step keeps its number, and with that its draws."""
    return tuple(
        step._with(_steps=rewritten(step._steps, change))
        if isinstance(step, RandomApply)
        else change(step)
        for step in steps
    )
