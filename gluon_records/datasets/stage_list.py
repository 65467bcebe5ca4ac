"""A dataset's transforms as a list of stages, and adding one without leaving a target behind."""

from __future__ import annotations

import inspect
from typing import Any, Callable, NamedTuple

from ..transforms import alignment
from ..transforms.arrays import check_order
from ..transforms.foreign.forms import is_pillow
from ..transforms.foreign.libraries import class_name, sequence_parts
from ..transforms.foreign.translation import in_sequence
from ..transforms.pixelwise import is_declared_pixelwise
from ..transforms.program import STAY, has, inherits_call, is_builtin, step_name
from ..transforms.steps import joined
from ..transforms.targets import for_both


class Stage(NamedTuple):
    """Steps for a sample's first item or, with `whole`, one function of all its items.

    `target_steps` are for the second item, one for each of `steps`.
    """

    steps: tuple[Any, ...] = ()
    target_steps: tuple[Any, ...] = ()
    whole: bool = False

    @property
    def builtin(self) -> bool:
        return all(map(is_builtin, self.steps))

    @property
    def ends_in_views(self) -> bool:
        return not self.whole and has(self.steps[-1], "_makes_views")

    def leaving_behind(self, target: str) -> list[Any]:
        """The steps that move the image and not its target."""
        alone = [step for step, its in zip(self.steps, self.target_steps) if its is STAY]
        # Shrinking one image of two is how super-resolution is trained.
        return alignment.misaligning(alone, allows_rescaling=target == "image")


def _accepts(function: Callable[..., Any], count: int) -> bool | None:
    """Whether it can be called with that many arguments, or None if that cannot be told."""
    is_module = hasattr(function, "forward") and hasattr(function, "register_forward_hook")
    try:
        signature = inspect.signature(function.forward if is_module else function)  # type: ignore[attr-defined]
    except (TypeError, ValueError):
        return None
    try:
        signature.bind(*[None] * count)
    except TypeError:
        return False
    return True


def is_for_images(function: Any, samples_are_pairs: bool) -> bool:
    """Whether what was given for whole samples is steps for the image, which a target follows."""
    if inherits_call(function) or is_declared_pixelwise(function):
        return True
    if class_name(function) == "Lambda":
        return True
    if sequence_parts(function) is not None:
        first = next(in_sequence([function]), None)
        return first is None or _accepts(first, 1) is not False
    takes_only_one = _accepts(function, 1) is True and _accepts(function, 2) is False
    return samples_are_pairs and takes_only_one


class KeepsLabel:
    """A function of whole samples that may have been written for the image alone.

    Such a one takes the label for an optional argument, and returns an image without it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.__name__ = step_name(function)

    def __call__(self, image: Any, *others: Any) -> Any:
        result = self._function(image, *others)
        if is_pillow(result) or len(getattr(result, "shape", ())) > 1:
            raise TypeError(
                f"{self.__name__} was called as {self.__name__}(image, label), and has returned no "
                "label. If it is a function of the image alone, give it to transform_first."
            )
        return result


def sample_stage(function: Callable[..., Any], may_be_for_images: bool) -> Stage:
    """One function of all a sample's items."""
    if may_be_for_images and _accepts(function, 1) is not False:
        function = KeepsLabel(function)
    return Stage((function,), (STAY,), whole=True)


def image_stage(steps: tuple[Any, ...], target: str | None) -> Stage:
    """Steps for the image alone. Beside a `target`, the user's own have to keep the size."""
    if target:
        steps = tuple(
            step if inherits_call(step) else alignment.KeepsSize(step, target) for step in steps
        )
    return Stage(steps, (STAY,) * len(steps))


def appended(stages: tuple[Stage, ...], stage: Stage) -> tuple[Stage, ...]:
    """Steps that follow built-in ones join their stage, so that they can be fused."""
    if stages and not stage.whole and (stages[-1].builtin or stages[-1].ends_in_views):
        stages, last = stages[:-1], stages[-1]
        steps = joined(last.steps + stage.steps)
        target_steps = last.target_steps + stage.target_steps
        if any(step is not STAY for step in target_steps[len(steps) :]):
            for_both(last.steps, "mask", 0)  # refuses the views that they would have to follow
        stage = Stage(steps, target_steps[: len(steps)])
    if not stage.whole:
        check_order(stage.steps)
    return *stages, stage
