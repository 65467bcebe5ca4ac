"""A step's constructor arguments, as attributes that can be read and assigned."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from functools import wraps
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Callable

import numpy as np

_PACKAGE = __name__.partition(".")[0]


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == _PACKAGE


def _kept(value: Any) -> Any:
    """An argument in a form that later changes to the caller's own object leave alone."""
    if isinstance(value, (list, Iterator)):
        return tuple(value)
    if isinstance(value, Mapping):
        return dict(value)
    return value.copy() if isinstance(value, np.ndarray) else value


def _read_only(value: Any) -> Any:
    """An edit in place would not reach the step, so it has to fail."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return MappingProxyType(value) if isinstance(value, dict) else value


def _remembering(init: Callable[..., None]) -> Callable[..., None]:
    """A constructor that does as `init`, and then notes its arguments on the instance."""
    signature = inspect.signature(init)

    @wraps(init)
    def remembering_init(self: Assignable, *arguments: Any, **options: Any) -> None:
        try:
            call = signature.bind(self, *arguments, **options)
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}(): {error}") from None
        call.apply_defaults()
        given = dict(list(call.arguments.items())[1:])
        given.update((n, list(one)) for n, one in given.items() if isinstance(one, Iterator))
        init(self, **given)
        self._arguments = {name: _kept(value) for name, value in given.items()}

    return remembering_init


class Assignable:
    """Assigning to one of the constructor's arguments constructs the object again, in place.

    Any other public name is refused, except on the user's subclasses, which have their own.
    """

    _arguments: Mapping[str, Any] = MappingProxyType({})

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if _is_ours(cls) and "__init__" in vars(cls):
            cls.__init__ = _remembering(cls.__init__)  # type: ignore[method-assign]

    def _reconstruct(self, name: str, value: Any) -> None:
        """A value that the constructor refuses leaves the object as it was."""
        kind = next(filter(_is_ours, type(self).__mro__))
        before = vars(kind(**self._arguments))
        after = vars(kind(**{**self._arguments, name: value}))
        for stale in {name, *before} - set(after):
            vars(self).pop(stale, None)
        vars(self).update(after)

    if not TYPE_CHECKING:  # or mypy would accept any attribute

        def __getattr__(self, name: str) -> Any:
            if name not in self._arguments:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return _read_only(self._arguments[name])

        def __setattr__(self, name: str, value: Any) -> None:
            is_property = hasattr(getattr(type(self), name, None), "__set__")
            if name in self._arguments and not is_property:
                self._reconstruct(name, value)
            elif name.startswith("_") or is_property or not _is_ours(type(self)):
                super().__setattr__(name, value)
            else:
                known = ", ".join(self._arguments) or "none"
                raise AttributeError(
                    f"{type(self).__name__} has no setting {name!r}, so assigning it would have no "
                    f"effect. Its settings are: {known}. For anything else, make a new step."
                )
