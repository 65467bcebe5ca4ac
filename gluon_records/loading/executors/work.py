"""A function that one thread runs, and whose result others wait for."""

from __future__ import annotations

import threading
import weakref
from typing import Any, Callable, Generic, TypeVar

_Result = TypeVar("_Result")


class Work(Generic[_Result]):
    """Like a `Future`, whose lock Ctrl-C can leave held, so that the working thread hangs.

    It holds its function, which may refer to the threads, so that their queue need not.
    """

    _result: _Result

    def __init__(self, function: Callable[[], _Result]) -> None:
        self.is_done = False
        self.error: BaseException | None = None
        self._unclaimed = [function]
        self._callbacks: list[Callable[[], None]] = []
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def claim(self) -> Callable[[], _Result] | None:
        """The function for the first caller, and None for any other."""
        return _popped(self._unclaimed)

    def wait(self, seconds: float = -1) -> bool:
        """Whether it has ended within that time. By default there is no limit."""
        if not self.is_done and self._unfinished.acquire(timeout=seconds):
            self._unfinished.release()
        return self.is_done

    def result(self) -> _Result:
        """Wait for the function, and return its result or raise its error."""
        self.wait()
        try:
            if self.error is not None:
                raise self.error
            return self._result
        finally:
            del self  # or the error's traceback would hold the error

    def when_done(self, callback: Callable[[], None]) -> None:
        self._callbacks.append(callback)
        if self.is_done:
            self._call_back()

    def _end(self, result: Any, error: BaseException | None) -> None:
        self._result, self.error = result, error
        self.is_done = True
        self._unfinished.release()
        self._call_back()

    def _call_back(self) -> None:
        while callback := _popped(self._callbacks):
            callback()


def _popped(items: list[_Result]) -> _Result | None:
    try:
        return items.pop(0)
    except IndexError:
        return None


def run(reference: weakref.ref[Work[Any]]) -> None:
    """Run the work, unless it has been dropped or claimed. It can be dropped while it runs."""
    work = reference()
    function = work.claim() if work else None
    work = None
    if function is None:
        return
    try:
        result = function()
    except BaseException as error:
        if work := reference():
            work._end(None, error)
    else:
        if work := reference():
            work._end(result, None)
    work = None  # or the error's traceback would hold its own work
