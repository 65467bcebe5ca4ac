"""Adding up the time spent on each kind of work."""

from __future__ import annotations

from collections import deque
from time import perf_counter
from typing import Any, Callable, TypeVar

_Result = TypeVar("_Result")


class Clock:
    """Threads may share one; their times add up."""

    def __init__(self) -> None:
        self._intervals: deque[tuple[str, float]] = deque()

    def add(self, kind: str, seconds: float) -> None:
        self._intervals.append((kind, seconds))

    def timed(self, kind: str, work: Callable[..., _Result], *arguments: Any) -> _Result:
        start = perf_counter()
        try:
            return work(*arguments)
        finally:
            self.add(kind, perf_counter() - start)

    def drain(self) -> dict[str, float]:
        """The seconds since this was last called."""
        totals: dict[str, float] = {}
        while self._intervals:
            try:
                kind, seconds = self._intervals.popleft()
            except IndexError:  # another thread is draining it too
                break
            totals[kind] = totals.get(kind, 0) + seconds
        return totals
