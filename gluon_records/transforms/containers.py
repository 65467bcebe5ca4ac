"""Steps that hold several runs of others: to choose from, or to make a view with each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Callable, TypeVar

import numpy as np

from ..base.frameworks import Framework
from ..base.types import Array
from .arguments import probability
from .arrays import ImageInProgress
from .program import (
    Program,
    State,
    StepContext,
    Transform,
    Wrapper,
    frozen,
    is_builtin,
    leaves,
    traits,
)
from .steps import Compose, Step, flatten, joined

_State = TypeVar("_State", bound=State)


def _flattened_branches(entries: Sequence[Any]) -> tuple[tuple[Any, ...], ...]:
    return tuple(joined(step for one in entry for step in flatten(one)) for entry in entries)


class Container(Step):
    """Holds several runs of steps, its `_branches`."""

    _entries: Sequence[Any] | None = None  # the user's own steps, unless this is a frozen copy

    def __init__(self, branches: Iterable[Any]) -> None:
        self._entries = [Compose._checked([one] if callable(one) else one) for one in branches]
        self._branches = self._current_branches()

    def _current_branches(self) -> tuple[tuple[Any, ...], ...]:
        """A `Compose` among the entries may have grown."""
        if self._entries is None:
            return self._branches
        branches = _flattened_branches(self._entries)
        if not branches:
            raise ValueError(f"{type(self).__name__} needs at least one entry")
        if any(traits(step)._makes_views for steps in branches for step in steps):
            raise ValueError(f"MultiView cannot be inside {type(self).__name__}. Put it outside.")
        return branches

    def _as_given(self) -> Sequence[Any]:
        return self._entries or ()

    def _frozen(self) -> Transform:
        return self._with_nested(frozen)

    def _flattened(self) -> tuple[Any, ...]:
        return (self if self._entries is None else self._with_nested(tuple),)

    @property
    def _is_builtin(self) -> bool:  # type: ignore[override]
        return all(is_builtin(step) for steps in self._current_branches() for step in steps)

    def _nested(self) -> Sequence[Any]:
        return list(map(Compose, self._current_branches()))

    def _with_nested(self, change: Callable[[Sequence[Any]], Sequence[Any]]) -> Transform:
        branches = tuple(tuple(change(steps)) for steps in self._current_branches())
        return self._with(_branches=branches, _entries=None)


class Choice(Container):
    """Takes branch i where a uniform draw is below `_limits[i]`, but not below the one before."""

    _is_random = True
    _limits: tuple[float, ...]

    def _choices(self, context: StepContext) -> Array:
        return np.searchsorted(self._limits, context.rng().uniform(1)[:, 0], "right")

    def _interpret(self, state: _State, context: StepContext) -> _State:
        numbered = enumerate(self._branches)
        changes = [context.nested(steps, branch=number).run for number, steps in numbered]
        return state.choose(self._choices(context), changes)

    def _run_on(self, image: Any, framework: Framework, program: Program) -> Any:
        context = StepContext(program, 0)
        steps = (*program.steps[0]._branches, ())[self._choices(context)[0]]
        return ImageInProgress(image, framework).run(context.nested(steps), 0, len(steps)).given()

    def _bind(self, context: StepContext) -> Transform:
        def bound(steps: Sequence[Any]) -> list[Any]:
            return list(map(context.nested(steps).bound, range(len(steps))))

        needs_keys = any(traits(step)._needs_keys for step in leaves(self._nested()))
        return self._with_nested(bound) if needs_keys else self


class RandomApply(Choice):
    """Apply some steps to only some of the images.

    Args:
        transforms: One step, or a list of steps that are applied together or not at all.
        p: The probability that they are.
    """

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__([transforms])
        self._limits = (probability("p", p),)


class RandomChoice(Choice):
    """Apply one of some steps to each image.

    Args:
        transforms: The steps to choose from. A `Compose` or a list counts as one.
        p: A weight for each. By default they are equally likely.
    """

    def __init__(self, transforms: Iterable[Any], p: Sequence[float] | None = None) -> None:
        super().__init__(transforms)
        weights = np.ones(len(self._branches)) if p is None else np.array(p, float)
        if weights.shape != (len(self._branches),) or not (
            (weights >= 0).all() and 0 < weights.sum() < np.inf
        ):
            raise ValueError(f"p must have a weight of 0 or more for each step, not {p!r}")
        self._limits = tuple((weights.cumsum() / weights.cumsum()[-1]).tolist())


class MultiView(Container):
    """Make several views of each image, from one decode. The image becomes a list of them.

    A batch is `[[view 0, view 1, ...], label]`. Built-in steps after this one apply to each view.

    Args:
        transforms: For each view, a step or a list of steps. Every view has draws of its own, so
            one entry may be given several times.
    """

    _is_random = _makes_views = True

    def __init__(self, transforms: Iterable[Any]) -> None:
        super().__init__(transforms)

    def _views(self, context: StepContext) -> list[Program]:
        return [context.nested(steps, view) for view, steps in enumerate(self._branches)]

    def _followed_by(self, step: Any) -> Transform | None:
        if traits(step)._makes_views:
            raise ValueError("MultiView cannot follow another. Give all the views to one.")
        joins = is_builtin(step) or (isinstance(step, Wrapper) and step.for_each_view)
        return self._with_nested(lambda steps: (*steps, step)) if joins else None

    def _run_on(self, image: Any, framework: Framework, program: Program) -> Any:
        views = program.steps[0]._views(StepContext(program, 0))
        return ImageInProgress(image, framework).run_views(views).given()
