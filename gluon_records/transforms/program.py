"""What a step is, and the one interpreter of steps.

The interpreter takes a state through the steps. That is the plan of a batch in fusion.py, an array
in arrays.py, and boxes or points in tracks.py.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable, NamedTuple, Protocol, TypeVar

import numpy as np

from ..base.rng import CounterRNG, hashed
from ..base.types import Array
from ..images.plan import RenderPlan

_Self = TypeVar("_Self")
_State = TypeVar("_State", bound="State")


class State(Protocol):
    def apply(self: _Self, step: Transform, context: StepContext) -> _Self: ...

    def choose(self: _Self, choices: Array, changes: Sequence[Callable[[_Self], _Self]]) -> _Self:
        """Sample i gets change number `choices[i]`, or none if that is past the last."""


class Transform:
    """All that the library asks of a built-in step.

    A dataset works with `_frozen` copies, which never change, so threads may share them.
    """

    _is_random = False
    _moves_pixels = False  # and so has to move masks, boxes and points alike
    _only_rescales = False
    _needs_keys = False
    _needs_boxes = False  # to choose a crop, or to drop some
    _lacks_keypoint_pairs = False  # it mirrors, and nobody has said which keypoints swap
    _needs_levels = False  # values from 0 to 255
    _scales_levels = False
    _sets_layout = False  # it takes HWC, whatever it gives
    _converts_values = False  # to another type or scale, each by itself
    _changes_nothing = False  # in an HWC image of uint8
    _prefers_planar = False
    _makes_views = False
    _joins_samples = False  # as Mosaic does
    _is_builtin = True
    _invents_pixels = False  # that come from outside the image, and have a fill
    _lacks_fill = False  # on a mask, for which nobody has chosen one
    # Of a step that was translated from torchvision or timm:
    _leaves_form: Any = None  # the `Form` of the original's result
    _fill_for_masks: float | None = None  # where its `fill` names masks
    _fill_for_any: float | None = None  # where its `fill` is one number for every type
    _type_for_masks: Any = None  # where its `dtype` names masks
    _leaves_plain_targets = False  # in the place of `tv_tensors`
    _box_format: str | None = None  # in which objects are delivered after it

    def __call__(self, image: Any, *labels: Any) -> Any:
        """Transform one `image`, or each of a batch, into a new array of the same framework.

        Any `labels` are returned after it, unchanged.
        """
        result = self._call_on(image, labels)
        return (result, *labels) if labels else result

    def _call_on(self, image: Any, labels: Sequence[Any]) -> Any:
        raise NotImplementedError

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        """Say what is to be done to some images, without looking at them."""
        return plan

    def _without_plan(self, image: Array, planar: bool, context: StepContext) -> Array | None:
        """The same for one image, as a new array, where a plan would cost more than the work."""
        return None

    def _interpret(self, state: _State, context: StepContext) -> _State:
        return state.apply(self, context)

    def _bind(self, context: StepContext) -> Transform:
        """With all that it needs to know of these very records."""
        return self

    def _nested(self) -> Sequence[Any] | None:
        """The steps inside it, if it is a container."""
        return None

    def _as_given(self) -> Sequence[Any]:
        """The user's own objects for the steps inside it, which may yet be changed."""
        return ()

    def _frozen(self) -> Transform:
        """A copy as it is now, which no later assignment reaches."""
        return self._with()

    def _flattened(self) -> tuple[Any, ...]:
        """The steps, each with a number of its own, that it stands for."""
        return (self,)

    def _with_nested(self, change: Callable[[Sequence[Any]], Sequence[Any]]) -> Transform:
        """With `change` made to each run of steps inside it."""
        return self

    def _views(self, context: StepContext) -> list[Program]:
        """The steps of each view, if it makes views."""
        return []

    def _followed_by(self, step: Any) -> Transform | None:
        """One step that stands for both, where the next has to become part of this one."""
        return None

    def _for_mask(self, fill: float) -> Transform:
        """The step that moves a mask, or boxes, as this one moves the image.

        The pixels that it invents are `fill`.
        """
        return self if self._moves_pixels else STAY

    def _move_boxes(self, tracks: Any, context: StepContext) -> Any:
        """The `Tracks` after this step. By default they follow its plan."""
        return tracks.following(self, context) if self._moves_pixels else tracks

    def _for_deep_images(self) -> Transform:
        """As it is on a dataset with flag=-1."""
        return self._with_nested(for_deep_images)

    def _with(self: _Self, **changes: Any) -> _Self:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed


class _Stay(Transform):
    """Does nothing to a target, but keeps the number of a step that is for the image alone."""

    def __new__(cls) -> _Stay:
        return STAY  # it is known by identity, in a copied or unpickled dataset too


STAY = object.__new__(_Stay)


class Wrapper:
    """What the library puts around a step that is not its own."""

    original: Any  # the step, as the user has it
    is_untranslated = False  # whether it is another library's, for which we have no step
    for_each_view = False  # whether it is a step of one image, even after `MultiView`

    @property
    def takes_arrays(self) -> bool:
        """Whether it makes the form that its step needs itself, from an HWC array."""
        return False


def unwrapped(step: Any) -> Any:
    """Return the user's step, without what the library has put around it."""
    while isinstance(step, Wrapper):
        step = step.original
    return step


def is_untranslated(step: Any) -> bool:
    return isinstance(step, Wrapper) and step.is_untranslated


def inherits_call(step: Any) -> bool:
    """A subclass with a `__call__` of its own is the user's code, and must really be called."""
    return isinstance(step, Transform) and type(step).__call__ is Transform.__call__


def is_builtin(step: Any) -> bool:
    return inherits_call(step) and step._is_builtin


def frozen(steps: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(step._frozen() if inherits_call(step) else step for step in steps)


def for_deep_images(steps: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(step._for_deep_images() if isinstance(step, Transform) else step for step in steps)


def step_name(step: Any) -> str:
    return getattr(step, "__name__", type(step).__name__)


def leaves(steps: Iterable[Any]) -> Iterator[Any]:
    """The steps, with what lies inside the containers."""
    for step in steps:
        nested = step._nested() if isinstance(step, Transform) else None
        yield from (step,) if nested is None else leaves(nested)


def traits(step: Any) -> Transform:
    """Return what has a step's traits. The user's own function has none of them."""
    return step if isinstance(step, Transform) else STAY


class KnownBoxes(NamedTuple):
    """The samples' boxes, for the steps that look at them."""

    tracks: Any  # as they are before the step with the number `start`
    start: int
    decisions: dict[tuple[int, ...], Any]  # what those steps have drawn, by their places


class Program(NamedTuple):
    """Numbered steps, and the samples that they are for.

    A step's draws depend on its number and the sample's seed, and not on what is fused.
    """

    steps: Sequence[Any]
    seeds: Array
    keys: Array | None = None
    sizes: Array | None = None  # of the images as they are stored
    caller: StepContext | None = None  # the container that these steps are in
    image: int = 0  # which of the sample's images, if it is a 4-D batch
    boxes: KnownBoxes | None = None
    branch: int = 0  # which of the container's runs of steps

    def select(self, slots: slice) -> Program:
        keys, sizes = (None if one is None else one[slots] for one in (self.keys, self.sizes))
        return Program(self.steps, self.seeds[slots], keys, sizes)

    def end_of_builtins(self, start: int, stop: int) -> int:
        """Of those that make one image from one."""
        for number in range(start, stop):
            if not is_builtin(self.steps[number]) or self.steps[number]._makes_views:
                return number
        return stop

    def bound(self, number: int) -> Any:
        step = self.steps[number]
        return step._bind(StepContext(self, number)) if isinstance(step, Transform) else step

    def run(self, state: _State, start: int = 0, stop: int | None = None) -> _State:
        """The user's own functions are passed over: calling them is for who has the pixels."""
        for number in range(start, len(self.steps) if stop is None else stop):
            if isinstance(step := self.steps[number], Transform):
                state = step._interpret(state, StepContext(self, number))
        return state


class StepContext(NamedTuple):
    """One step's place in a program."""

    program: Program
    number: int

    def rng(self) -> CounterRNG:
        return CounterRNG(self.program.seeds, self.number)

    def nested(self, steps: Sequence[Any], view: int = 0, *, branch: int = 0) -> Program:
        seeds = hashed(self.program.seeds, np.array([self.number + (view << 16)]))
        return self.program._replace(steps=steps, seeds=seeds, caller=self, branch=branch)

    def replay(self, state: _State, start: int = 0) -> _State:
        """Take `state` through the steps before this one, from the outermost number `start`."""
        if caller := self.program.caller:
            return self.program.run(caller.replay(state, start), 0, self.number)
        return self.program.run(state, start, self.number)

    @property
    def _place(self) -> tuple[int, ...]:
        caller = self.program.caller
        return *(caller._place if caller else ()), self.program.branch, self.number

    def decided(self, decide: Callable[[Any], Any]) -> Any:
        """Return what `decide` makes of the boxes as they are here. All fields share one answer."""
        boxes, place = self.program.boxes, self._place
        assert boxes
        if place not in boxes.decisions:
            boxes.decisions[place] = decide(self.replay(boxes.tracks, boxes.start))
        return boxes.decisions[place]
