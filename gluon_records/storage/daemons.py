"""Daemon threads for waiting on servers. A pool's threads would hold up Ctrl-C and the exit."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Callable, TypeVar

_Result = TypeVar("_Result")


def on_a_thread(function: Callable[[], _Result]) -> Future[_Result]:
    future: Future[_Result] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(None, run, "gluon_records storage", daemon=True).start()
    return future


def several_at_once(functions: Iterable[Callable[[], _Result]], count: int) -> Iterator[_Result]:
    """Run up to `count` of the functions at a time, and yield their results in order."""
    running: deque[Future[_Result]] = deque()
    for function in functions:
        running.append(on_a_thread(function))
        if len(running) == count:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
