"""Running the user's function on each finished batch."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

from ..base.forking import in_forked_child
from ..engine.batch import Batch
from ..engine.route import Route
from ..errors import annotate
from .delivery import converted, with_marks
from .marks import unmarked

STAGE = "batch_transform"  # in a batch's seconds
_LONGEST_WAIT = 5.0  # seconds, for another loader's function


class _Turns:
    """Lets one function run at a time in a process, since two loaders may share a tokenizer.

    A fast tokenizer raises if two threads call it at once. A function that is stuck keeps its lock,
    and all others go on with a new one.
    """

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self._lock = threading.RLock()

    @contextmanager
    def taken(self) -> Iterator[None]:
        while not (lock := self._lock).acquire(timeout=_LONGEST_WAIT):
            if lock is self._lock:
                self.renew()
        try:
            yield
        finally:
            lock.release()


_TURNS = _Turns()
in_forked_child(_TURNS.renew)


def check_callable(function: Any) -> None:
    if function is not None and not callable(function):
        raise TypeError(f"batch_transform must be a function of a batch, not {function!r:.80}")


def transformed(route: Route, function: Callable[[Any], Any], batch: Batch) -> Batch:
    """Return the batch with what the function makes of it, as the loop would have got it."""
    given = with_marks(route, batch, converted(route, None, batch.value), has_filler=False)
    with _TURNS.taken():
        start = time.perf_counter()
        try:
            result = function(given)
        except Exception as error:
            annotate(error, "In the DataLoader's batch_transform")
            raise
        seconds = time.perf_counter() - start
    batch.value, batch.is_transformed = unmarked(result), True
    batch.seconds = {**batch.seconds, STAGE: seconds}
    return batch
