"""Replacing the steps of a pipeline that was written for Pillow images with ours."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

from ..alignment import movers, undeclared
from ..containers import RandomApply, RandomChoice
from ..pixelwise import is_declared_pixelwise
from ..program import Transform, frozen, inherits_call, is_builtin, leaves, traits
from ..steps import Compose, flatten
from . import boxes, by_type, references, timm, torchvision
from .forms import Form, Unmatched, Untranslated, require
from .libraries import (
    TIMM,
    TORCHVISION,
    class_name,
    is_v2,
    library_of,
    reference_name,
    sequence_parts,
)

_TRANSLATORS = {TORCHVISION: torchvision.TRANSLATORS, TIMM: timm.TRANSLATORS}
# These are the user's own code, which gets the image as any function does.
_TAKE_ANYTHING = {"Lambda", "Transform", "_RandomApplyTransform"}
# These treat a tensor value by value, so the steps after them decide whether Pillow is needed.
# Of the steps of torchvision's v1, only the cast counts.
_CAST = "ConvertImageDtype"
_POINTWISE = {_CAST, "ToDtype", "Identity", "ToPureTensor", "GaussianNoise"}
_POINTWISE |= {"RandomInvert", "RandomPosterize", "RandomSolarize"}
_TAKE_NUMPY = {"ToPILImage", "ToTensor", "ToImage", "MaybeToTensor", "ToNumpy"}
_SET_THE_TYPE = {"ToImage", "ToPureTensor", "ToPILImage"}
_CONTAINERS = {"Compose", "RandomApply", "RandomChoice", "RandomOrder", "RandomTransforms"}


def in_sequence(steps: Iterable[Any]) -> Iterator[Any]:
    """The steps, with each `Compose` or `Sequential` of any library taken apart."""
    for step in (one for part in steps for one in flatten(part)):
        parts = sequence_parts(step)
        yield from [step] if parts is None else in_sequence(frozen(parts))


def _needs_pillow(steps: Iterable[Any], arrays: str) -> bool:
    """Whether a pipeline that begins with these steps goes wrong on an HWC array."""
    rest = list(in_sequence(steps))
    while rest:
        name, in_v2 = class_name(rest[0]), is_v2(rest[0])
        if reference_name(rest[0]):
            return True
        if name in _CONTAINERS:
            rest[:1] = in_sequence(rest[0].transforms)
        elif arrays == "torch" and name in _POINTWISE and (in_v2 or name == _CAST):
            del rest[0]
        else:
            takes_numpy = arrays == "numpy" and name in _TAKE_NUMPY
            return bool(name) and name not in _TAKE_ANYTHING and not takes_numpy
    return False


def untranslated(step: Any, form: Form | None, typed: bool = False) -> Untranslated:
    """Return the step, made to get the image in that form."""
    first = class_name(next(in_sequence([step]), None))
    return Untranslated(step, form, typed, bool(class_name(step)), first in _TAKE_NUMPY)


def _converts(step: Any) -> bool:
    """Whether it leaves anything but the HWC levels that it got."""
    return any(
        (one._sets_layout or one._converts_values) and not one._changes_nothing
        for one in map(traits, leaves([step]))
    )


class Setting(NamedTuple):
    arrays: str  # the `Framework.name` of what the user's code gets
    flag: int  # the dataset's
    target: str = ""  # the name of the field that follows the steps, if there is one
    target_keys: frozenset[str] = frozenset()  # what the field "objects" has, beside its boxes

    @property
    def has_boxes(self) -> bool:
        return self.target in ("boxes", "objects")

    @property
    def has_annotations(self) -> bool:
        """Whether the target is one that torchvision's reference scripts are written for."""
        return self.has_boxes or self.target == "mask"


class Translation:
    """Follows an image's form through steps. Once that is None, no more are translated."""

    def __init__(self, form: Form | None, setting: Setting, is_typed: bool) -> None:
        self.form, self._setting = form, setting
        self.is_typed = is_typed  # whether a tensor would be a `tv_tensors.Image`
        self._begun = self._has_views = False
        self._after_ours = True
        self._depth = 0  # how many containers the current step is in

    def of(self, function: Any) -> Any:
        """What is to run in the place of `function`, which may be itself."""
        if self.form is None:
            own = flatten(function)
            # What the user's code has made of the image shows only when it runs.
            if own and _needs_pillow(own, self._setting.arrays):
                first = untranslated(own[0], Form.UNKNOWN)
                return Compose([first, *own[1:]]) if len(own) > 1 else first
            return function
        steps = self._steps(list(in_sequence([function])))
        return Compose(steps) if self._begun else function

    def _steps(self, steps: Sequence[Any]) -> list[Any]:
        result = []
        for number, step in enumerate(steps):
            ours = inherits_call(step)
            if not (self._begun or ours) and (self.form or self._has_views):
                on_tensors = self.form is not Form.PILLOW and class_name(step)
                rest = steps[number:]
                if self._setting.target:
                    rest = list(dropwhile(is_declared_pixelwise, rest))
                self._begun = bool(on_tensors) or _needs_pillow(rest, self._setting.arrays)
                if not self._begun:
                    self.form, self._has_views = None, False
            if ours and self.form:
                step = self._of_ours(step)
            elif self._begun and not ours and callable(step):
                form, step = self.form, self._of_theirs(step)
                if form and self._can_go_on_after(step, steps[number + 1 :]):
                    self.form, step.must_keep_form = form, True
            result.append(step)
            self._after_ours = isinstance(step, Transform)
        return result

    def _can_go_on_after(self, step: Any, later: Sequence[Any]) -> bool:
        """Whether to translate the steps after an untranslated one, for a target's sake."""
        if not (self._setting.target and isinstance(step, Untranslated)):
            return False
        if by_type.changes_target(step.original, self._setting.target):
            return False
        is_theirs = [not inherits_call(mover) for mover in movers(later)]
        return any(is_theirs) and not undeclared([step])

    def _of_theirs(self, step: Any) -> Any:
        form, name = self.form, class_name(step)
        with contextlib.suppress(Unmatched):
            if form:
                ours, self.form = self._translated(step, form)
                return ours
        self.form = None
        if not (form or name):
            return step
        form = form or (Form.UNKNOWN if self._after_ours else None)
        return untranslated(step, form, self.is_typed)

    def _branch(self, steps: Sequence[Any], form: Form) -> list[Any]:
        branch, inner = [], copy.copy(self)
        inner._depth += 1
        for step in in_sequence(frozen(steps)):
            ours, after = (step, form) if is_builtin(step) else inner._translated(step, form)
            require(after is form and not _converts(ours))
            branch.append(ours)
        self.is_typed = inner.is_typed
        return branch

    def _translated(self, step: Any, form: Form) -> tuple[Any, Form]:
        library, name = library_of(type(step)), type(step).__name__
        # Pillow has rules of its own for alpha and deep images, and a grey one may gain channels.
        require(self._setting.flag > 0 or (self._setting.flag == 0 and name != "Grayscale"))
        ours: Any
        try:
            if library == TORCHVISION and name == "RandomApply":
                ours = RandomApply(self._branch(step.transforms, form), step.p)
            elif library == TORCHVISION and name == "RandomChoice":
                ours = RandomChoice([self._branch([one], form) for one in step.transforms], step.p)
            elif reference_name(step) and self._setting.has_annotations:
                ours = references.translated(step, form, self.is_typed, self._setting.target)
            else:
                ours, form = self._from_table(step, form)
        except (ValueError, TypeError, AttributeError):  # an argument, or a version, that we lack
            raise Unmatched from None
        self._require_target_follows(step, ours)
        if name in _SET_THE_TYPE:
            self.is_typed = name == "ToImage"
        leaves_form = Form.TYPED if self.is_typed and form is not Form.PILLOW else form
        return ours._frozen()._with(__name__=name, _leaves_form=leaves_form), form

    def _from_table(self, step: Any, form: Form) -> tuple[Any, Form]:
        library, name = library_of(type(step)), type(step).__name__
        translate = _TRANSLATORS.get(library or "", {}).get(name)
        if library == TORCHVISION and self._setting.has_boxes:
            translate = boxes.TRANSLATORS.get(name, translate)
        if translate is None:
            raise Unmatched
        ours, after = translate(by_type.for_image(step, form, self.is_typed), form)
        return ours._with(**by_type.for_masks(step)), after

    def _require_target_follows(self, step: Any, ours: Transform) -> None:
        """What only torchvision's own code can do to a target is left to it."""
        keys, casts_masks = self._setting.target_keys, ours._type_for_masks is not None
        if "masks" in keys:  # they are drawn from outlines, on zeros
            require(not by_type.asks_to_fill_masks(step))
        if self._setting.has_boxes:
            require(by_type.keeps_type_of_places(step, has_keypoints="keypoints" in keys))
        if self._setting.target == "boxes":
            require(ours._box_format in (None, "XYXY"))
        if self._setting.target == "objects" and self._depth:  # all of a batch have one style
            require(not (ours._box_format or ours._leaves_plain_targets or casts_masks))

    def _of_ours(self, step: Transform) -> Transform:
        form, begun, branches = self.form, self._begun, list[Translation]()

        def translated(steps: Sequence[Any]) -> Sequence[Any]:
            branches.append(branch := Translation(form, self._setting, self.is_typed))
            branch._begun, branch._depth = begun, self._depth + 1
            result = branch._steps(list(in_sequence(steps)))
            return result if branch._begun else steps

        step = step._with_nested(translated)
        for branch in branches:
            self._begun |= branch._begun
            self.is_typed = branch.is_typed
        # Our steps leave HWC, whatever torchvision would have decoded.
        after = Form.PILLOW if form is Form.DECODED else form
        # A branch that ends in an untranslated step leaves a Pillow image, which serves as well.
        known = all(is_builtin(one) or isinstance(one, Untranslated) for one in leaves([step]))
        forms = {branch.form for branch in branches}
        if step._makes_views:
            self.form, self._has_views = forms.pop() if len(forms) == 1 else None, True
        elif not known or _converts(step) or forms - {form, after, None}:
            self.form = None
        else:
            self.form = after
        return step
