"""Long work: spread over threads, in order, with a progress bar on a terminal."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable, TypeVar

from tqdm import tqdm

from ..base.cores import usable_cores
from ..base.resources import starting
from ..errors import InputError

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def progress(title: str, total: int, unit: str = " images") -> tqdm[Any]:
    return tqdm(
        desc=title, total=total, unit=unit, unit_scale=True, leave=False, disable=None, delay=0.5
    )


def ordered_map(
    function: Callable[[_In], _Out], items: Iterable[_In], workers: int | None
) -> Iterator[_Out]:
    """As `map`, on threads. Only a few items are in memory at a time."""
    workers = workers or usable_cores()
    pending: deque[Future[_Out]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            try:
                with starting(f"{workers} threads", "Lower --workers (for im2rec, --num-thread)"):
                    pending.append(pool.submit(function, item))
            except RuntimeError as error:
                raise InputError(str(error)) from None
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
