"""What scripts assign to a dataset, as they do in torchvision, and the pipeline that results."""

from __future__ import annotations

import gc
import operator
from dataclasses import replace
from functools import partial
from typing import Any, Callable, ClassVar

from ..base.caching import UnpickledCache
from ..engine.pipeline import Pipeline
from ..engine.relabelling import Relabelling
from ..storage.logins import safe_to_pickle
from ..transforms.program import step_name
from .columns import Columns

_UNSET = object()
_FIXED_ARGUMENTS = {
    *("flag", "index", "label", "layout", "exif", "decode", "max_pixels", "strict", "checksums"),
    *("target", "target_keys", "pairs", "mask_fill", "storage_options", "cache_dir", "cache_size"),
}


class OnLabel:
    """A `target_transform`, as a function of the whole sample."""

    leaves_the_image = True

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self.__name__ = step_name(function)

    def __call__(self, image: Any, label: Any, *others: Any) -> tuple[Any, ...]:
        return image, self._function(label), *others


class fixed:
    """An attribute that only describes its dataset. A subclass may use the name as it likes."""

    def __init__(self, description: str) -> None:
        self.__doc__ = description

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if self._name not in vars(instance):
            raise AttributeError(f"this {type(instance).__name__} has no {self._name}")
        return vars(instance)[self._name]

    def __set__(self, instance: Any, value: Any) -> None:
        is_subclass = not type(instance).__module__.startswith("gluon_records.")
        if self._name in vars(instance) and not is_subclass:
            raise AttributeError(
                f"A dataset keeps the files that it has opened, so its {self._name} cannot be "
                "assigned. Open another dataset."
            )
        vars(instance)[self._name] = safe_to_pickle(value)


class Assignments(Columns):
    """The base of the datasets, for `transform`, `target_transform` and `targets`."""

    # Whether a `transform` attribute stands for the constructor's, and does not follow it.
    _transform_replaces: ClassVar[bool] = True

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED_ARGUMENTS and type(self).__module__.startswith("gluon_records."):
            raise AttributeError(
                f"A dataset's {name} cannot be assigned. Open another dataset with {name}=."
            )
        super().__setattr__(name, value)

    def _applies_transforms(self) -> bool:
        """Whether the attributes `transform` and `target_transform` are for us to apply."""
        raise NotImplementedError

    def _assigned(self, name: str) -> Any:
        """The function that was assigned, or None for no function; or else `_UNSET`."""
        if name not in vars(self) or not self._applies_transforms():
            return _UNSET
        assigned = vars(self)[name]
        if assigned is not None and not callable(assigned):
            raise TypeError(f"dataset.{name} must be callable or None, not {assigned!r:.80}")
        # A subclass may keep its transform under this name, and pass it on inside one of its own.
        within = _with_parts(self._pipeline.last_given)
        return _UNSET if any(part is assigned or part is self for part in within) else assigned

    def _current_pipeline(self) -> Pipeline:
        """With all that has been assigned, and with each step as it is now."""
        transform, on_label = self._assigned("transform"), self._assigned("target_transform")
        opened = self._pipeline
        parts = opened, self._checked_targets(opened), transform, on_label
        known = vars(self).get("_current")
        is_known = known and all(map(operator.is_, known["parts"], parts))
        pipeline = (known["pipeline"] if known and is_known else self._joined(*parts)).refreshed()
        if not (known and pipeline is known["pipeline"] and is_known):
            vars(self)["_current"] = UnpickledCache(parts=parts, pipeline=pipeline)
        return pipeline

    def _joined(self, pipeline: Pipeline, targets: Any, transform: Any, on_label: Any) -> Pipeline:
        if targets is not None:
            pipeline = replace(pipeline, relabelling=Relabelling(targets))
        if transform is not _UNSET and self._transform_replaces:
            pipeline = pipeline.untransformed()
        if callable(transform):
            pipeline = pipeline.then(transform, whole=False)
        if callable(on_label):
            pipeline = pipeline.then(OnLabel(on_label), whole=True)
        return pipeline


def _with_parts(function: Any) -> list[Any]:
    """It, and what it holds as a method, a closure, a partial or an object."""
    if function is None:
        return []
    if isinstance(function, partial):
        return [*_with_parts(function.func), function, *function.args, *function.keywords.values()]
    enclosed = gc.get_referents(*getattr(function, "__closure__", None) or ())
    owner = [function.__self__] if hasattr(function, "__self__") else []
    is_users = not type(function).__module__.startswith(("gluon_records.", "torchvision."))
    attributes = getattr(function, "__dict__", {}).values() if is_users else ()
    return [function, *owner, *enclosed, *attributes]
