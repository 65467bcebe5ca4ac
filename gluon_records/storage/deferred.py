"""Unpickling without a login, so that a checkpoint loads even where its dataset cannot be read."""

from __future__ import annotations

import functools
from typing import Any, Callable, TypeVar, cast

from ..errors import MissingLogin

_Reopen = TypeVar("_Reopen", bound=Callable[..., Any])


class _Deferred:
    """Stands for an object that could not be opened. Each use tries again, until it becomes it."""

    def __init__(self, reopen: Any, arguments: tuple[Any, ...]) -> None:
        self._reopening = reopen, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopening

    def _opened(self) -> Any:
        reopen, arguments = self._reopening
        opened = reopen.__wrapped__(*arguments)
        vars(self).update(vars(opened))
        self.__class__ = type(opened)
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # as `copy` and `pickle` ask for
            raise AttributeError(name)
        return getattr(_Deferred._opened(self), name)

    def __len__(self) -> int:
        return len(_Deferred._opened(self))


def waits_for_a_login(reopen: _Reopen) -> _Reopen:
    """Decorates a function that a pickle calls. Its `MissingLogin` is put off to the first use."""

    @functools.wraps(reopen)
    def reopen_or_defer(*arguments: Any) -> Any:
        try:
            return reopen(*arguments)
        except MissingLogin:
            return _Deferred(reopen_or_defer, arguments)

    return cast(_Reopen, reopen_or_defer)
