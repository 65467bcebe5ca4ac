"""Adding up the time spent on each kind of work."""

from __future__ import annotations

from time import perf_counter
from typing import Any, Callable, TypeVar

_Result = TypeVar("_Result")


class Clock:
    """Threads may share one; their times add up."""

    def __init__(self) -> None:
        self._spells: list[tuple[str, float]] = []

    def timed(self, kind: str, work: Callable[..., _Result], *arguments: Any) -> _Result:
        start = perf_counter()
        try:
            return work(*arguments)
        finally:
            self._spells.append((kind, perf_counter() - start))

    def seconds(self) -> dict[str, float]:
        totals: dict[str, float] = {}
        for kind, spell in self._spells:
            totals[kind] = totals.get(kind, 0) + spell
        return totals
