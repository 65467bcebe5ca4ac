"""How much has to be under way at once, so that a storage's delay does not set the pace."""

from __future__ import annotations

import math
from time import monotonic

# While the storage sets the pace, this factor raises the rate, and so the demand, until it ceases.
_HEADROOM = 3
_MEMORY_SECONDS = 0.5


class Demand:
    """The rate of some reads or bytes times their delay, which is how many are under way.

    It is an average that forgets. Threads share it without a lock: a lost note does no harm.
    """

    def __init__(self) -> None:
        self._average_at = 0.0, monotonic()

    def _average(self, now: float) -> float:
        average, then = self._average_at
        return average * math.exp(min(then - now, 0) / _MEMORY_SECONDS)

    def note(self, seconds: float) -> None:
        """Count what has just arrived: `seconds` is the sum of the delays of its reads or bytes."""
        now = monotonic()
        self._average_at = self._average(now) + seconds / _MEMORY_SECONDS, now

    def wanted(self, least: int, most: int) -> int:
        """How many to have under way now, within those bounds."""
        return max(least, min(most, math.ceil(_HEADROOM * self._average(monotonic()))))
