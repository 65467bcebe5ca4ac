"""Waiting for what another thread fetches, in a way that Ctrl-C cannot damage."""

from __future__ import annotations

from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from ..base.interrupts import HeldInterrupts

_Result = TypeVar("_Result")
_PAUSE = 0.05  # seconds for which Ctrl-C is held


class Pending(Generic[_Result]):
    """A `Future`, whose lock Ctrl-C would leave held. The network's thread would hang on it."""

    def __init__(self, future: Future[_Result]) -> None:
        self._future = future

    def result(self) -> _Result:
        """Wait for it, and return its result or raise its error."""
        while True:
            with HeldInterrupts():
                if self._future.done() or wait([self._future], _PAUSE).done:
                    return self._future.result()

    def has_failed(self) -> bool:
        """Whether it has been cancelled, or has ended with an error."""
        future = self._future
        with HeldInterrupts():
            return future.done() and (future.cancelled() or future.exception() is not None)

    def cancel(self) -> None:
        with HeldInterrupts():
            self._future.cancel()
