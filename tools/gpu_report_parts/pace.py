"""Timing a stream of batches."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple

_WARM_UP_BATCHES, _WARM_UP_SHARE = 3, 0.3


class Pace(NamedTuple):
    images_per_second: float
    cores_busy: float  # this process's CPU time, for each second


def _consume(batches: Iterator[Any], seconds: float) -> int:
    """Returns the number of images."""
    deadline, images = time.perf_counter() + seconds, 0
    while not images or time.perf_counter() < deadline:
        images += len(next(batches)[0])
    return images


def pace_of(batches: Iterator[Any], seconds: float, wait: Callable[[], None] | None = None) -> Pace:
    """`wait` returns when a device has done all that is queued on it."""
    wait = wait or (lambda: None)
    for _ in range(_WARM_UP_BATCHES):  # which may take long, as libraries start
        next(batches)
    _consume(batches, _WARM_UP_SHARE * seconds)  # or what was prefetched would be a head start
    wait()
    start, cpu = time.perf_counter(), time.process_time()
    images = _consume(batches, seconds)
    wait()
    elapsed = time.perf_counter() - start
    return Pace(images / elapsed, (time.process_time() - cpu) / elapsed)


def endless(loader: Any) -> Iterator[Any]:
    while True:
        yield from loader
