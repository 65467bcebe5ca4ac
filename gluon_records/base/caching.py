"""Attributes that are computed at their first use."""

from __future__ import annotations

from typing import Any, Callable, Generic, TypeVar

_Value = TypeVar("_Value")


class cached_property(Generic[_Value]):
    """Like functools's, but without the lock (before 3.12) that a fork can leave held."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


class UnpickledCache(dict[Any, Any]):
    """A dict of what can be computed again, so it is left empty in copies and pickles."""

    def __reduce__(self) -> tuple[Any, ...]:
        return UnpickledCache, ()
