"""Replacing the steps of a pipeline that was written for Pillow images with ours."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..containers import RandomApply, RandomChoice
from ..program import Transform, has, inherits_call, is_builtin, leaves
from ..steps import Compose, flatten
from . import timm, torchvision
from .forms import Form, Unmatched, Untranslated, require

_LIBRARIES = {"torchvision.transforms.": torchvision, "timm.data.": timm}
# A pipeline that begins with one of these gets an HWC array, with which it may well work.
_TAKE_ANYTHING = {"Lambda", "Transform", "_RandomApplyTransform"}
# These treat a tensor value by value, so the steps after them decide whether Pillow is needed.
# Of the steps of torchvision's v1, only the cast counts.
_CAST = "ConvertImageDtype"
_POINTWISE = {_CAST, "ToDtype", "Identity", "ToPureTensor", "GaussianNoise"}
_POINTWISE |= {"RandomInvert", "RandomPosterize", "RandomSolarize"}
_TAKE_NUMPY = {"ToPILImage", "ToTensor", "ToImage", "MaybeToTensor", "ToNumpy"}
_SET_THE_TYPE = {"ToImage", "ToPureTensor", "ToPILImage"}
_CONTAINERS = {"Compose", "RandomApply", "RandomChoice", "RandomOrder", "RandomTransforms"}


def _library(kind: type) -> Any:
    return next((one for name, one in _LIBRARIES.items() if kind.__module__.startswith(name)), None)


def _library_class(step: Any) -> type:
    """That of a library which it is, or derives from; else `object`."""
    return next((kind for kind in type(step).__mro__ if _library(kind)), object)


def _class_name(step: Any) -> str:
    return "" if (kind := _library_class(step)) is object else kind.__name__


def _parts(step: Any) -> list[Any] | None:
    """Those of a foreign sequence of steps."""
    kind = type(step)
    if _library(kind) and kind.__name__ == "Compose":
        return list(step.transforms)
    is_sequential = (kind.__module__, kind.__name__) == ("torch.nn.modules.container", "Sequential")
    return list(step) if is_sequential else None


def settings(step: Any) -> Any:
    """What differs once the user has changed it."""
    return len(list(leaves([step]))) if has(step, "_can_grow") else _parts(step) or repr(step)


def _in_sequence(steps: Iterable[Any], sequences: list[Any] | None = None) -> Iterator[Any]:
    """`sequences` collects the foreign ones that are taken apart."""
    for step in (one for part in steps for one in flatten(part)):
        if (parts := _parts(step)) is None:
            yield step
        else:
            (sequences if sequences is not None else []).append(step)
            yield from _in_sequence(parts, sequences)


def _needs_pillow(steps: Iterable[Any], arrays: str) -> bool:
    """Whether a pipeline that begins with these steps goes wrong on an HWC array."""
    rest = list(_in_sequence(steps))
    while rest:
        name, in_v2 = _class_name(rest[0]), ".v2." in _library_class(rest[0]).__module__
        if name in _CONTAINERS:
            rest[:1] = _in_sequence(rest[0].transforms)
        elif arrays == "torch" and name in _POINTWISE and (in_v2 or name == _CAST):
            del rest[0]
        else:
            takes_numpy = arrays == "numpy" and name in _TAKE_NUMPY
            return bool(name) and name not in _TAKE_ANYTHING and not takes_numpy
    return False


def _untranslated(step: Any, form: Form | None, typed: bool = False) -> Untranslated:
    first = _class_name(next(_in_sequence([step]), None))
    return Untranslated(step, form, typed, bool(_class_name(step)), first in _TAKE_NUMPY)


def _converts(step: Any) -> bool:
    return any(has(one, "_sets_layout") or hasattr(one, "_convert") for one in leaves([step]))


class Setting(NamedTuple):
    arrays: str  # the `Framework.name` of what the user's code gets
    flag: int  # the dataset's
    earlier: tuple[Any, ...]  # the steps that have been translated for it


class Translation:
    """Follows an image's form through steps. Once that is None, no more are translated."""

    def __init__(self, form: Form | None, setting: Setting) -> None:
        self.form, self._setting = form, setting
        self.originals: list[Any] = []  # that steps of ours now stand for
        self._begun = self._has_views = False
        self._after_ours = True

    def of(self, function: Any) -> Any:
        """What is to run in the place of `function`, which may be itself."""
        if has(function, "_can_grow") and is_builtin(function):
            self.originals.append(function)
        if self.form is None:
            own = flatten(function)
            # What the user's code has made of the image shows only when it runs.
            if own and _needs_pillow(own, self._setting.arrays):
                first = _untranslated(own[0], Form.UNKNOWN)
                return Compose([first, *own[1:]]) if len(own) > 1 else first
            return function
        sequences: list[Any] = []
        steps = self._steps(list(_in_sequence([function], sequences)))
        self.originals += sequences * self._begun
        return Compose(steps) if self._begun else function

    def _steps(self, steps: Sequence[Any]) -> list[Any]:
        result = []
        for number, step in enumerate(steps):
            ours = inherits_call(step)
            if not (self._begun or ours) and (self.form or self._has_views):
                on_tensors = self.form is not Form.PILLOW and _class_name(step)
                self._begun = bool(on_tensors) or _needs_pillow(
                    steps[number:], self._setting.arrays
                )
                if not self._begun:
                    self.form, self._has_views = None, False
            if ours and self.form:
                step = self._of_ours(step)
            elif self._begun and not ours and callable(step):
                step = self._of_theirs(step)
            result.append(step)
            self._after_ours = isinstance(step, Transform)
        return result

    def _of_theirs(self, step: Any) -> Any:
        form, foreign = self.form, bool(_class_name(step))
        with contextlib.suppress(Unmatched):
            if form:
                ours, self.form = self._translated(step, form)
                self.originals.append(step)
                return ours
        self.form = None
        if not (form or foreign):
            return step
        casts = [_class_name(one) for one in (*self._setting.earlier, *self.originals)]
        typed = [name for name in casts if name in _SET_THE_TYPE][-1:] == ["ToImage"]
        return _untranslated(step, form or (Form.UNKNOWN if self._after_ours else None), typed)

    def _branch(self, steps: Sequence[Any], form: Form) -> list[Any]:
        branch = []
        for step in _in_sequence(steps):
            ours, after = (step, form) if is_builtin(step) else self._translated(step, form)
            require(after is form and not _converts(ours))
            branch.append(ours)
        return branch

    def _translated(self, step: Any, form: Form) -> tuple[Any, Form]:
        library, name = _library(type(step)), type(step).__name__
        # Pillow has rules of its own for alpha and deep images, and a grey one may gain channels.
        require(self._setting.flag > 0 or (self._setting.flag == 0 and name != "Grayscale"))
        ours: Any
        try:
            if library is torchvision and name == "RandomApply":
                ours = RandomApply(self._branch(step.transforms, form), step.p)
            elif library is torchvision and name == "RandomChoice":
                ours = RandomChoice([self._branch([one], form) for one in step.transforms], step.p)
            else:
                require(library and name in library.TRANSLATORS)
                ours, form = library.TRANSLATORS[name](step, form)
        except (ValueError, TypeError, AttributeError):  # an argument, or a version, that we lack
            raise Unmatched from None
        return ours._with(__name__=name), form

    def _of_ours(self, step: Transform) -> Transform:
        form, begun, branches = self.form, self._begun, list[Translation]()
        setting = self._setting._replace(earlier=(*self._setting.earlier, *self.originals))

        def translated(steps: Sequence[Any]) -> Sequence[Any]:
            branches.append(branch := Translation(form, setting))
            branch._begun, sequences = begun, list[Any]()
            result = branch._steps(list(_in_sequence(steps, sequences)))
            branch.originals += sequences * branch._begun
            return result if branch._begun else steps

        step = step._with_nested(translated)
        for branch in branches:
            self._begun |= branch._begun
            self.originals += branch.originals
        # A branch that ends in an untranslated step leaves a Pillow image, which serves as well.
        known = all(is_builtin(one) or isinstance(one, Untranslated) for one in leaves([step]))
        forms = {branch.form for branch in branches}
        if step._makes_views:
            self.form, self._has_views = forms.pop() if len(forms) == 1 else None, True
        elif not known or _converts(step) or forms - {form, None}:
            self.form = None
        return step
