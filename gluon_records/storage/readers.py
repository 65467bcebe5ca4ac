"""The extension's threads that read a disk, of which there are as many as its delay calls for."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..base.forking import in_forked_child
from ..base.types import Array
from .demand import Demand

_MOST_IN_A_CALL, _MOST_IN_A_PROCESS = 256, 512

_spare_threads = np.array([_MOST_IN_A_PROCESS], np.int64)  # the extension takes and gives back


class Readers:
    """Those of one storage. A call makes at least `least` reads at once."""

    def __init__(self, least: int) -> None:
        self._least, self._demand = least, Demand()

    def run(
        self,
        hold: Callable[..., tuple[list[int], float]],
        files: Any,
        ranges: Array,
        block: memoryview,
    ) -> list[int]:
        """Call the extension's `hold_ranges` or `hold_pages`. Returns the slots that failed."""
        wanted = self._demand.wanted(self._least, _MOST_IN_A_CALL)
        failed, seconds = hold(files, ranges, block, (wanted, _spare_threads))
        self._demand.note(seconds)
        return failed


def _forget_the_parents_threads() -> None:
    _spare_threads[0] = _MOST_IN_A_PROCESS


in_forked_child(_forget_the_parents_threads)
