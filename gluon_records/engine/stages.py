"""A dataset's transforms as a list of stages, and adding one without leaving a field behind."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

from ..fields.field import Field, Steps
from ..transforms.alignment import misaligning
from ..transforms.arrays import check_order
from ..transforms.foreign.calls import accepts
from ..transforms.foreign.forms import is_pillow
from ..transforms.foreign.libraries import class_name, is_library_object, sequence_parts
from ..transforms.foreign.translation import in_sequence
from ..transforms.pixelwise import is_declared_pixelwise
from ..transforms.program import STAY, inherits_call, is_builtin, step_name, traits
from ..transforms.steps import joined
from ..transforms.targets import views_cannot_be_followed


class Stage(NamedTuple):
    """Steps for a sample's image or, with `whole`, one function of all its fields.

    `twins` has the steps of each field that follows the image here, by the field's number. There
    is one twin for each of `steps`. A function that `takes_dict` has come after `as_dict`.
    """

    steps: Steps = ()
    twins: Mapping[int, Steps] = {}
    whole: bool = False
    takes_dict: bool = False

    @property
    def builtin(self) -> bool:
        return all(map(is_builtin, self.steps))

    @property
    def ends_in_views(self) -> bool:
        return not self.whole and traits(self.steps[-1])._makes_views

    def steps_of(self, number: int) -> Steps:
        """Return the steps of the field with that number. The image's is 0."""
        if number == 0:
            return self.steps
        return self.twins.get(number, (STAY,) * len(self.steps))

    def without_twin(self, number: int) -> list[Any]:
        """Return the steps that do nothing to that field."""
        return [step for step, twin in zip(self.steps, self.steps_of(number)) if twin is STAY]

    def leaving_behind(self, number: int, field: Field) -> list[Any]:
        """Return the steps after which that field no longer fits the image."""
        return misaligning(self.without_twin(number), allows_rescaling=field.fits_any_scale)


def is_for_images(function: Any, samples_are_pairs: bool) -> bool:
    """Whether what was given for whole samples is steps for the image, which a target follows."""
    if inherits_call(function) or is_declared_pixelwise(function):
        return True
    if class_name(function) == "Lambda":
        return True
    if sequence_parts(function) is not None:
        first = next(in_sequence([function]), None)
        return first is None or accepts(first, 1) is not False
    takes_only_one = accepts(function, 1) is True and accepts(function, 2) is False
    return samples_are_pairs and takes_only_one


def is_for_dicts(function: Any) -> bool:
    """Whether what was given for whole samples after `as_dict` is to get the dict.

    Steps get the image, and a function that needs two arguments gets the image and the label.
    """
    if is_for_images(function, samples_are_pairs=False) or is_library_object(function):
        return False
    is_gluons = type(function).__module__.startswith("mxnet.")
    return not is_gluons and accepts(function, 1) is not False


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
    """Return the stage of one function of all a sample's fields."""
    if may_be_for_images and accepts(function, 1) is not False:
        function = KeepsLabel(function)
    return Stage((function,), whole=True)


def appended(stages: tuple[Stage, ...], stage: Stage) -> tuple[Stage, ...]:
    """Return the stages with one more. Steps after built-in ones join them, to be fused."""
    if stage.whole:
        return *stages, stage
    if stages and (stages[-1].builtin or stages[-1].ends_in_views):
        stages, stage = stages[:-1], _joined(stages[-1], stage)
    check_order(stage.steps)
    return *stages, stage


def _joined(first: Stage, second: Stage) -> Stage:
    steps = joined(first.steps + second.steps)  # those after a MultiView move into its views
    twins = {}
    for number in sorted({*first.twins, *second.twins}):
        own = first.steps_of(number) + second.steps_of(number)
        if any(twin is not STAY for twin in own[len(steps) :]):
            raise views_cannot_be_followed()
        twins[number] = own[: len(steps)]
    return Stage(steps, twins)
