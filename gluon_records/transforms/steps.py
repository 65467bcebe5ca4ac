"""The base of the public steps, and their sequence."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable

import numpy as np

from ..base.frameworks import Framework
from ..base.types import Array
from .alignment import is_target_of, movers
from .arrays import ImageInProgress, check_order, run_builtins
from .assignable import Assignable
from .foreign.handover import framework_for
from .program import Program, Transform, frozen, is_builtin, step_name, traits


def unseeded(steps: Sequence[Any], framework: Framework, count: int = 1) -> Array:
    """Seeds for samples outside our loader. The global generators are left alone if none draws."""
    if any(traits(step)._is_random for step in steps):
        return framework.global_seeds(count)
    return np.zeros(count, np.uint64)


def _call_forward(step: Step, image: Any, *labels: Any) -> Any:
    return step.forward(image, *labels)


class Step(Assignable, Transform):
    """A built-in transform that users can call. Its arguments are attributes, to be assigned."""

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass that is written as a Gluon block is called as one."""
        super().__init_subclass__(**options)
        is_block = (cls.forward, cls.hybrid_forward) != (Step.forward, Step.hybrid_forward)
        if is_block and cls.__call__ is Transform.__call__:
            cls.__call__ = _call_forward  # type: ignore[method-assign,assignment]

    def forward(self, image: Any, *labels: Any) -> Any:
        """Do as a call with `image` and `labels` does. A subclass may override it, as in Gluon."""
        return self.hybrid_forward(sys.modules.get("mxnet.ndarray"), image, *labels)

    def hybrid_forward(self, F: Any, image: Any, *labels: Any) -> Any:
        """Do as `forward` does with `image` and `labels`. A subclass gets `mx.nd` as `F`."""
        return Transform.__call__(self, image, *labels)

    def _call_on(self, image: Any, labels: Sequence[Any]) -> Any:
        if any(is_target_of(image, label) for label in labels) and movers([self]):
            raise ValueError(
                f"{step_name(self)} was called with a mask, boxes or a second image, which it "
                "would leave behind. To move both, give the step itself to dataset.transform(...). "
                "To move the image alone, call the step with the image alone."
            )
        steps, framework = self._flattened(), framework_for(image)
        check_order(steps)
        return self._run_on(image, framework, Program(steps, unseeded(steps, framework)))

    def _run_on(self, image: Any, framework: Framework, program: Program) -> Any:
        # Directly, or a subclass that has just called us would be called again.
        result = run_builtins(program, 0, 1, image)[0]
        return framework.wrap(result) if isinstance(result, np.ndarray) else result

    def hybridize(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing with `args` and `kwargs`, so that code for Gluon's transforms runs."""

    def __repr__(self) -> str:
        settings = (f"{name}={value!r}" for name, value in self._arguments.items())
        return f"{step_name(self)}({', '.join(settings)})"


class Compose(Step):
    """Apply several steps in order. It can be indexed and iterated over.

    Args:
        transforms: The steps. Any callable of one image may be among them.
    """

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        self._transforms = self._checked(transforms)

    @staticmethod
    def _checked(transforms: Iterable[Callable[[Any], Any]]) -> list[Callable[[Any], Any]]:
        steps = list(transforms)
        for step in steps:
            if not callable(step) or (isinstance(step, type) and issubclass(step, Step)):
                raise TypeError(
                    f"{step!r} is not a transform; Compose takes steps like ToTensor(). "
                    "A Mixup goes to the DataLoader, as mix=."
                )
        return steps

    @property
    def transforms(self) -> list[Callable[[Any], Any]]:
        """The list of the steps, which you may edit or replace."""
        return self._transforms

    @transforms.setter
    def transforms(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        self._transforms = self._checked(transforms)

    def add(self, *transforms: Callable[[Any], Any]) -> None:
        """Append `transforms`."""
        self._transforms = [*self._transforms, *self._checked(transforms)]

    def __repr__(self) -> str:
        return f"{step_name(self)}({list(self)!r})"

    def __len__(self) -> int:
        return len(self._transforms)

    def __iter__(self) -> Iterator[Callable[[Any], Any]]:
        return iter(self._transforms)

    def __getitem__(self, index: int | slice) -> Callable[[Any], Any]:
        if isinstance(index, slice):
            return Compose(self._transforms[index])
        return self._transforms[index]

    def _nested(self) -> Sequence[Any]:
        return list(self)

    def _as_given(self) -> Sequence[Any]:
        return self._transforms

    def _frozen(self) -> Transform:
        return self._with(_transforms=frozen(self._checked(self)))

    def _flattened(self) -> tuple[Any, ...]:
        return joined(step for part in self for step in flatten(part))

    def _run_on(self, image: Any, framework: Framework, program: Program) -> Any:
        return ImageInProgress(image, framework).run(program, 0, len(program.steps)).given()


def flatten(step: Any) -> tuple[Any, ...]:
    return step._flattened() if is_builtin(step) else (step,)


def joined(steps: Iterable[Any]) -> tuple[Any, ...]:
    result: list[Any] = []
    for step in steps:
        both = (
            result[-1]._followed_by(step) if result and isinstance(result[-1], Transform) else None
        )
        result[len(result) - (both is not None) :] = [step if both is None else both]
    return tuple(result)
