"""A list that knows whether it has been changed."""

from __future__ import annotations

from typing import Any, Callable

_CHANGING_METHODS = (
    *("__setitem__", "__delitem__", "__iadd__", "__imul__", "append", "extend", "insert"),
    *("pop", "remove", "clear", "sort", "reverse"),
)


class TrackedList(list[Any]):
    """Scripts edit a folder dataset's list of files in place. Each edit raises `version`."""

    version = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """So that filling a copy does not count as editing it."""
        return TrackedList, (list(self),), vars(self)


def _marking(name: str) -> Callable[..., Any]:
    def method(items: TrackedList, *arguments: Any, **options: Any) -> Any:
        items.version += 1
        return getattr(list, name)(items, *arguments, **options)

    return method


for _name in _CHANGING_METHODS:
    setattr(TrackedList, _name, _marking(_name))
