"""The time for which our loader holds the GIL."""

from __future__ import annotations

import argparse
import sys
import threading
import time
from pathlib import Path
from typing import Any, Callable

from gluon_records import native

from .harness import BenchmarkError, Contender, Figures, Report, race, with_other_commit
from .images import job_for
from .peers.ours import epochs
from .recipes import OURS, RECIPES, Job

_CALLS = "prefetch", "read_records", "wait"  # the extension's functions that release the GIL
_RECORDS = 12_000


def _python_seconds() -> float:
    clocks = (time.pthread_getcpuclockid(thread.ident or 0) for thread in threading.enumerate())
    return sum(map(time.clock_gettime, clocks))


def _holding_gil(name: str, job: list[Any], seconds: float) -> Figures:
    """All CPU time of Python's threads, but for the calls that release the GIL.

    That includes these clocks, the kernel's waking of threads, and NumPy's work without the GIL.
    """
    released: list[float] = []

    def clocked(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start, result = time.thread_time(), function(*arguments)
            released.append(time.thread_time() - start)
            return result

        return call

    for function in _CALLS:
        setattr(native.core, function, clocked(getattr(native.core, function)))
    loader = epochs(OURS, Job(*job))
    sum(map(len, loader()))
    time.sleep(0.2)  # no call may be under way at either end
    released.clear()
    images, cpu, start = 0, _python_seconds(), time.perf_counter()
    while not images or time.perf_counter() - start < seconds:
        images += sum(map(len, loader()))
    time.sleep(0.2)
    held = (_python_seconds() - cpu - sum(released)) / images
    return {"ceiling, images/s": 1 / held, "GIL us/image": held * 1e6}


def measure(options: argparse.Namespace, folder: Path) -> Report:
    if not native.core or sys.platform != "linux":
        raise BenchmarkError("--work gil needs the native decoder, on Linux")
    job = job_for("faces", options, folder, options.records or _RECORDS)
    contenders = with_other_commit([Contender(OURS)], options)
    runs = race(_holding_gil, contenders, options, job=job, seconds=options.seconds)
    return Report(f"{RECIPES['faces'].title}: the time for which the GIL is held", runs)
